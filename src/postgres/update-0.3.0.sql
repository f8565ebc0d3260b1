\echo Use "ALTER EXTENSION selion UPDATE" to load this file. \quit

-- This version has the same objects as the one before.
