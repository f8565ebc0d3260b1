-- Run on each shard. Its server has shared_preload_libraries = 'postgis-3, selion'.
CREATE EXTENSION IF NOT EXISTS selion CASCADE;

CREATE TABLE parcels (region int NOT NULL, district int, geom geometry);
CREATE TABLE trees (region int NOT NULL, species text, geom geometry);
