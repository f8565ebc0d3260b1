\echo Use "ALTER EXTENSION selion UPDATE" to load this file. \quit

-- The planner puts these in place of ST_Union(geometry[]) and ST_UnaryUnion.
CREATE FUNCTION selion_union_array(geometry[]) RETURNS geometry
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5000;

CREATE FUNCTION selion_unaryunion(geometry) RETURNS geometry
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5000;
