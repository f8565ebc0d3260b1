
-- The planner puts these aggregates in place of ST_Union and ST_MemUnion.
CREATE FUNCTION selion_union_add(internal, geometry) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION selion_memunion_add(internal, geometry) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION selion_union_serialize(internal) RETURNS bytea
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION selion_union_deserialize(bytea, internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION selion_union_combine(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION selion_union_finish(internal) RETURNS geometry
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE AGGREGATE selion_union(geometry) (
    stype = internal, sspace = 1024, parallel = safe,
    sfunc = selion_union_add, finalfunc = selion_union_finish, combinefunc = selion_union_combine,
    serialfunc = selion_union_serialize, deserialfunc = selion_union_deserialize
);

CREATE AGGREGATE selion_memunion(geometry) (
    stype = internal, sspace = 1024, parallel = safe,
    sfunc = selion_memunion_add, finalfunc = selion_union_finish, combinefunc = selion_union_combine,
    serialfunc = selion_union_serialize, deserialfunc = selion_union_deserialize
);
