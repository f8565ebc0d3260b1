-- Unchanged PostGIS: selion sql town.osm.pbf -f query.sql
SELECT a.landuse, count(*) AS buildings, ST_Area(ST_Union(b.geom)::geography) AS square_metres
FROM multipolygons a
JOIN multipolygons b ON ST_Contains(a.geom, b.geom)
WHERE a.landuse IS NOT NULL AND b.building IS NOT NULL AND ST_IsValid(a.geom) AND ST_IsValid(b.geom)
GROUP BY 1 ORDER BY 2 DESC;
