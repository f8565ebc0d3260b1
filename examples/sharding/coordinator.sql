-- Run on the server that clients query, once for each shard:
--   psql -v shard=west -v host=HOST -v port=5432 -v database=DB -v remainder=0 -v shards=2 -f coordinator.sql
CREATE EXTENSION IF NOT EXISTS postgis;
CREATE EXTENSION IF NOT EXISTS postgres_fdw;
ALTER DATABASE :"DBNAME" SET enable_partitionwise_join = on;
ALTER DATABASE :"DBNAME" SET enable_partitionwise_aggregate = on;

CREATE TABLE IF NOT EXISTS parcels (region int NOT NULL, district int, geom geometry) PARTITION BY HASH (region);
CREATE TABLE IF NOT EXISTS trees (region int NOT NULL, species text, geom geometry) PARTITION BY HASH (region);

CREATE SERVER :"shard" FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
    host :'host', port :'port', dbname :'database',
    extensions 'postgis',                 -- the shard may run PostGIS's functions
    options '-c cursor_tuple_fraction=1', -- it plans for all rows, not for the first few
    use_remote_estimate 'true', async_capable 'true', fetch_size '10000', batch_size '1000');
CREATE USER MAPPING FOR CURRENT_USER SERVER :"shard" OPTIONS (user :'USER');

\set partition parcels_:shard
CREATE FOREIGN TABLE :"partition" PARTITION OF parcels FOR VALUES WITH (MODULUS :shards, REMAINDER :remainder)
    SERVER :"shard" OPTIONS (table_name 'parcels');
\set partition trees_:shard
CREATE FOREIGN TABLE :"partition" PARTITION OF trees FOR VALUES WITH (MODULUS :shards, REMAINDER :remainder)
    SERVER :"shard" OPTIONS (table_name 'trees');
