
-- The planner puts these in place of PostGIS's functions, in finished plans.
CREATE FUNCTION selion_area(geometry) RETURNS float8
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION selion_length(geometry) RETURNS float8
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION selion_perimeter(geometry) RETURNS float8
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION selion_npoints(geometry) RETURNS integer
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- A predicate of PostGIS and its arguments, of which one geometry is a constant.
CREATE FUNCTION selion_test(regproc, geometry, geometry) RETURNS boolean
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION selion_test(regproc, geometry, geometry, float8) RETURNS boolean
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
