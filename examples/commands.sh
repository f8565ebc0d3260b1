#!/bin/sh
set -e
selion check town.osm.pbf
selion convert town.osm.pbf town/
selion sql town.osm.pbf -c "SELECT highway, count(*) FROM lines GROUP BY 1 ORDER BY 2 DESC"
