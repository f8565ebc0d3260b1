-- Stands in the plan of a spatial join for the boxes of its build side. Called by hand, it returns null.
CREATE FUNCTION selion_build_boxes() RETURNS geometry[]
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE;

