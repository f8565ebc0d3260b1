#include "io/gdal/layer.h"

#include <inttypes.h>

#include "io/gdal/crs.h"
#include "osm/layers.h"

enum { BATCH_ROWS = 4096, BATCH_SIZE = 2 << 20, MAX_GEOMETRY_SIZE = 1 << 30 };

static bool has_driver(const GdalLayer *layer, const char *driver) {
    return strcmp(layer->driver, driver) == 0;
}

static bool is_geojson(const GdalLayer *layer) {
    return has_driver(layer, "GeoJSON") || has_driver(layer, "GeoJSONSeq");
}

static bool open_decoder(GdalLayer *layer, const SourceRequest *request, Error *error) {
    const char *given = request->options->text_encoding;
    const bool is_shapefile = has_driver(layer, "ESRI Shapefile");
    const bool is_raw = is_shapefile || has_driver(layer, "CSV") || is_geojson(layer);
    if (given && !is_raw && !request->among_others)
        return fail(error, EINVAL, "--encoding applies to shapefiles, GeoJSON and CSV; %s has its own",
                    layer->driver);
    const char *declared = NULL;
    for (int i = 0; is_shapefile && !(declared && *declared) && i < 3; i++)
        declared = gdal.GDALGetMetadataItem(
            layer->handle, (const char *[]){"ENCODING_FROM_CPG", "CPG_VALUE", "ENCODING_FROM_LDID"}[i],
            "SHAPEFILE");
    return decoder_open(&layer->decoder, is_raw ? given : NULL, declared, error);
}

/* A shapefile has no separate types for geometries of several parts. */
static uint32_t declared_type(const GdalLayer *layer) {
    const OGRwkbGeometryType type = gdal.OGR_L_GetGeomType(layer->handle);
    uint32_t shape = gdal.OGR_GT_Flatten(type);
    if (has_driver(layer, "ESRI Shapefile") && (shape == WKB_LINESTRING || shape == WKB_POLYGON))
        shape += WKB_MULTIPOINT - WKB_POINT;
    return shape + 1000 * (gdal.OGR_GT_HasZ(type) != 0) + 2000 * (gdal.OGR_GT_HasM(type) != 0);
}

static bool describe_extra_geometries(GdalLayer *layer, Field *row, Error *error) {
    OGRFeatureDefnH definition = gdal.OGR_L_GetLayerDefn(layer->handle);
    layer->extra_geometries = MAX(0, gdal.OGR_FD_GetGeomFieldCount(definition) - 1);
    for (int i = 1; i <= layer->extra_geometries; i++) {
        Bytes name;
        if (!decode(&layer->decoder, gdal.OGR_GFld_GetNameRef(gdal.OGR_FD_GetGeomFieldDefn(definition, i)),
                    &name, error) ||
            !(field_add_distinct(row, (const char *)name.data, FIELD_BINARY) || fail_memory(error)))
            return false;
    }
    return true;
}

/* GeoJSON's integer ids reach only GDAL's feature ids, which otherwise count from 0. */
static bool has_own_ids(OGRLayerH layer) {
    bool own = false;
    GIntBig number = 0;
    for (OGRFeatureH feature; !own && (feature = gdal.OGR_L_GetNextFeature(layer));
         gdal.OGR_F_Destroy(feature))
        own = gdal.OGR_F_GetFID(feature) != number++;
    gdal.OGR_L_ResetReading(layer);
    return own;
}

/* Returns the name of the column for the feature ids, or NULL where they need none. */
static const char *name_id_column(const GdalLayer *layer) {
    OGRFeatureDefnH definition = gdal.OGR_L_GetLayerDefn(layer->handle);
    const char *name = gdal.OGR_L_GetFIDColumn(layer->handle);
    if (name && *name)
        return gdal.OGR_FD_GetFieldIndex(definition, name) < 0 ? name : NULL;
    if (!is_geojson(layer) || !has_own_ids(layer->handle))
        return NULL;
    return gdal.OGR_FD_GetFieldIndex(definition, "id") < 0 ? "id" : "feature_id";
}

static bool describe_columns(GdalLayer *layer, Table *table, Error *error) {
    /* GDAL passes over a .dbf that it cannot open. */
    if (has_driver(layer, "ESRI Shapefile") &&
        !gdal.OGR_FD_GetFieldCount(gdal.OGR_L_GetLayerDefn(layer->handle)))
        return fail(
            error, EBADMSG,
            "its .dbf file is missing, damaged or without columns; --geometry-only reads the shapes alone");
    const char *id = name_id_column(layer);
    table->has_id = id != NULL;
    return attributes_describe(&layer->attributes, layer->handle, id, &layer->decoder, &table->row, error) &&
           describe_extra_geometries(layer, &table->row, error);
}

bool layer_open(GdalLayer *layer, Table *table, const SourceRequest *request, Error *error) {
    const selion_options *options = request->options;
    table->row.type = FIELD_STRUCT;
    table->has_geometry = gdal.OGR_FD_GetGeomFieldCount(gdal.OGR_L_GetLayerDefn(layer->handle)) > 0;
    if (!open_decoder(layer, request, error))
        return false;
    if (!(options->read.geometry_only && table->has_geometry) && !describe_columns(layer, table, error))
        return false;
    if (table->has_geometry) {
        table->wkb_type = declared_type(layer);
        if (!(field_add_distinct(&table->row, GEOMETRY_COLUMN, FIELD_WKB) || fail_memory(error)) ||
            !crs_of_layer(layer->handle, layer->driver, options->source_crs, table, error))
            return false;
    }
    if (!table->row.child_count)
        return fail(error, EBADMSG, "the layer has no columns");
    layer->feature_count = gdal.OGR_L_GetFeatureCount(layer->handle, false);
    gdal.OGR_L_ResetReading(layer->handle);
    return placement_init(&layer->placement, table, &options->read, error) &&
           (builder_init(&layer->row, &table->row) || fail_memory(error));
}

/* Leaves no bytes for NULL. A single geometry in a column of multiple ones is wrapped. */
static bool export_geometry(Buffer *wkb, OGRGeometryH geometry, uint32_t column_type, Error *error) {
    enum { WRAPPER_SIZE = WKB_HEADER_SIZE + 4 };
    wkb->size = 0;
    if (!geometry)
        return true;
    gdal.OGR_G_CloseRings(geometry);
    const size_t size = gdal.OGR_G_WkbSizeEx(geometry);
    if (size > MAX_GEOMETRY_SIZE)
        return fail(error, ENOTSUP, "a geometry exceeds the limit of 1 GiB");
    const uint32_t shape = gdal.OGR_GT_Flatten(gdal.OGR_G_GetGeometryType(geometry));
    const bool wrap = shape <= WKB_POLYGON && shape + WKB_MULTIPOINT - WKB_POINT == wkb_shape(column_type);
    uint8_t *out = buffer_extend(wkb, size + (wrap ? WRAPPER_SIZE : 0));
    if (!out)
        return fail_memory(error);
    gdal.OGR_G_ExportToIsoWkb(geometry, wkbNDR, out + wkb->size - size);
    if (wrap) {
        const uint32_t header[] = {wkb_type(out + WRAPPER_SIZE) + WKB_MULTIPOINT - WKB_POINT,
                                   !gdal.OGR_G_IsEmpty(geometry)};
        *out = wkbNDR;
        memcpy(out + 1, header, sizeof header);
        wkb->size = header[1] ? wkb->size : WRAPPER_SIZE;
    }
    return true;
}

static bool add_geometry(Builder *column, const Buffer *wkb, Error *error) {
    return (wkb->size ? builder_add_bytes(column, wkb->data, wkb->size) : builder_add_null(column)) ||
           fail_memory(error);
}

static bool add_feature(GdalLayer *layer, const Table *table, OGRFeatureH feature, Error *error) {
    Builder *row = &layer->row, *geometries = &row->children[table->row.child_count - 1];
    if (table->has_geometry) {
        bool wanted;
        if (!export_geometry(&layer->wkb, gdal.OGR_F_GetGeometryRef(feature), table->wkb_type, error) ||
            !placement_select(&layer->placement, (Bytes){layer->wkb.data, layer->wkb.size}, &wanted, error))
            return false;
        if (!wanted)
            return true;
        if (!add_geometry(geometries, &layer->wkb, error))
            return false;
    }
    for (int i = 1; i <= layer->extra_geometries; i++)
        if (!export_geometry(&layer->wkb, gdal.OGR_F_GetGeomFieldRef(feature, i), WKB_ANY, error) ||
            !add_geometry(geometries - layer->extra_geometries + i - 1, &layer->wkb, error))
            return false;
    return attributes_read(&layer->attributes, feature, &layer->decoder, row, error) &&
           (builder_add_nested(row) || fail_memory(error));
}

bool layer_read(GdalLayer *layer, const Table *table, const Complaints *complaints, struct ArrowArray *batch,
                Error *error) {
    for (int count = 0; count < BATCH_ROWS && !layer->ended && builder_size(&layer->row) < BATCH_SIZE;
         count++) {
        OGRFeatureH feature = gdal.OGR_L_GetNextFeature(layer->handle);
        layer->ended = !feature;
        layer->features_read += !layer->ended;
        const bool added =
            (!feature || add_feature(layer, table, feature, error)) && gdal_check(complaints, true, error);
        gdal.OGR_F_Destroy(feature);
        if (!added)
            return fail_context(error, "feature %" PRId64, layer->features_read + layer->ended);
    }
    if (!layer->row.length)
        return true;
    if (!builder_finish(&layer->row, batch))
        return fail_memory(error);
    return !layer->placement.to_target ||
           placement_reproject(&layer->placement, batch->children[batch->n_children - 1], error);
}

void layer_free(GdalLayer *layer) {
    decoder_close(&layer->decoder);
    placement_free(&layer->placement);
    builder_free(&layer->row);
    buffer_free(&layer->wkb);
}
