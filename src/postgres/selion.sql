\echo Use "CREATE EXTENSION selion" to load this file. \quit

CREATE FUNCTION selion_version() RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE;

