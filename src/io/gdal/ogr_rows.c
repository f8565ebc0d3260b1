/* Shapefiles and GeoPackages are read by several workers, each of which seeks to its range of feature ids.
 * Other layers, and those with a spatial filter, are read by one from start to end. */
#include "io/gdal/ogr_layer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "io/gdal/csv.h"
#include "io/gdal/datasets.h"
#include "io/number.h"

enum { MAX_GEOMETRY_SIZE = 1 << 30, MAX_WORKERS = 8, PIECES_A_WORKER = 2, MAX_IDS_A_FEATURE = 16 };

typedef struct {
    Piece piece;
    int64_t first_id, end_id;
} Range;

/* Whether SQL can have its names in double quotes as they are. */
static bool is_plain_geopackage(const OgrLayer *layer) {
    const char *id = gdal.OGR_L_GetFIDColumn(layer->handle);
    return has_driver(layer, "GPKG") && *id && !strchr(id, '"') && !strchr(layer->layer.name, '"') &&
           !strchr(gdal.OGR_L_GetGeometryColumn(layer->handle), '"');
}

/* Takes over the text. */
static bool set_condition(OGRLayerH handle, char *condition, Error *error) {
    if (!condition)
        return fail_memory(error);
    const OGRErr code = gdal.OGR_L_SetAttributeFilter(handle, condition);
    free(condition);
    return code == OGRERR_NONE || fail(error, EBADMSG, "GDAL cannot select among its features");
}

/* GDAL's own filter would give a GeoPackage's features in the order of its index. */
static bool set_filter(OgrLayer *layer, Error *error) {
    const Placement *placement = &layer->layer.placement;
    const Extent box = placement->filter;
    const bool is_geopackage = has_driver(layer, "GPKG");
    layer->is_filtered =
        placement->has_filter &&
        (is_geopackage
             ? is_plain_geopackage(layer) && gdal.OGR_L_TestCapability(layer->handle, OLCFastSpatialFilter)
             : has_driver(layer, "ESRI Shapefile") || has_driver(layer, "FlatGeobuf") ||
                   has_driver(layer, "Parquet"));
    if (layer->is_filtered && !is_geopackage)
        gdal.OGR_L_SetSpatialFilterRect(layer->handle, box.xmin, box.ymin, box.xmax, box.ymax);
    if (!layer->is_filtered || !is_geopackage)
        return true;
    char sides[4][NUMBER_TEXT_SIZE];
    for (int i = 0; i < 4; i++)
        *number_write(sides[i], (double[]){box.xmin, box.ymin, box.xmax, box.ymax}[i]) = '\0';
    return set_condition(layer->handle,
                         text_format("\"%s\" IN (SELECT id FROM \"rtree_%s_%s\" WHERE maxx >= %s AND maxy >= "
                                     "%s AND minx <= %s AND miny <= %s)",
                                     gdal.OGR_L_GetFIDColumn(layer->handle), layer->layer.name,
                                     gdal.OGR_L_GetGeometryColumn(layer->handle), sides[0], sides[1],
                                     sides[2], sides[3]),
                         error);
}

/* A view's ids have no index, so it gives no range. */
static bool find_geopackage_ids(OgrLayer *layer, Error *error) {
    char *sql = text_format(
        "SELECT (SELECT min(\"%1$s\") FROM \"%2$s\") * 1.0, (SELECT max(\"%1$s\") FROM \"%2$s\") * 1.0 "
        "FROM pragma_table_info(\"%2$s\") WHERE pk",
        gdal.OGR_L_GetFIDColumn(layer->handle), layer->layer.name);
    Complaints ignored;
    if (!sql || !gdal_listen(&ignored, error)) {
        free(sql);
        return fail_memory(error);
    }
    OGRLayerH result = gdal.GDALDatasetExecuteSQL(layer->dataset, sql, NULL, NULL);
    OGRFeatureH ends = result ? gdal.OGR_L_GetNextFeature(result) : NULL;
    const double first = ends ? gdal.OGR_F_GetFieldAsDouble(ends, 0) : NAN,
                 last = ends ? gdal.OGR_F_GetFieldAsDouble(ends, 1) : NAN;
    if (MAX(-first, last) < 0x1p52 && last - first < MAX_IDS_A_FEATURE * (double)layer->feature_count) {
        layer->first_id = (int64_t)first;
        layer->end_id = (int64_t)last + 1;
    }
    gdal.OGR_F_Destroy(ends);
    if (result)
        gdal.GDALDatasetReleaseResultSet(layer->dataset, result);
    gdal_stop_listening();
    free(sql);
    return true;
}

/* A packed file has no size here, and is slow to seek in. */
static bool choose_workers(OgrLayer *layer, Error *error) {
    struct stat status;
    layer->layer.workers = 1;
    if (layer->is_filtered || stat(layer->path, &status) != 0 || layer->feature_count <= 0)
        return true;
    if (has_driver(layer, "ESRI Shapefile"))
        layer->end_id = layer->feature_count;
    else if (is_plain_geopackage(layer) && !find_geopackage_ids(layer, error))
        return false;
    const int64_t row_size = status.st_size / layer->feature_count + 8 * (int64_t)layer->attributes.count + 1;
    const int64_t ids_a_piece = MAX(1, MIN(BATCH_ROWS, BATCH_SIZE / row_size));
    const int64_t useful = (layer->end_id - layer->first_id) / ids_a_piece / PIECES_A_WORKER;
    /* One thread takes ranges too, because the batches decide the bytes of a Parquet file. */
    if (useful > 1) {
        layer->next_id = layer->first_id;
        layer->ids_a_piece = ids_a_piece;
        layer->layer.workers = (int)MIN(MIN(useful, MAX_WORKERS), layer->layer.options->read.threads);
    }
    return true;
}

/* A CSV file's geometry comes from its fields. */
static bool ignore_fields(const OgrLayer *layer, OGRLayerH handle, Error *error) {
    OGRFeatureDefnH definition = gdal.OGR_L_GetLayerDefn(handle);
    const int count = gdal.OGR_FD_GetFieldCount(definition);
    if (layer->attributes.count || !(has_driver(layer, "ESRI Shapefile") || has_driver(layer, "GPKG")))
        return true;
    const char **names = calloc(count + 1, sizeof *names);
    if (!names)
        return fail_memory(error);
    for (int i = 0; i < count; i++)
        names[i] = gdal.OGR_Fld_GetNameRef(gdal.OGR_FD_GetFieldDefn(definition, i));
    gdal.OGR_L_SetIgnoredFields(handle, names);
    free(names);
    return true;
}

static bool open_cursor(OgrLayer *layer, Cursor *cursor, Error *error) {
    cursor->handle = layer->handle;
    if (cursor != layer->cursors) {
        cursor->dataset = dataset_open(layer->path, layer->driver);
        cursor->handle = cursor->dataset ? gdal.GDALDatasetGetLayer(cursor->dataset, layer->number) : NULL;
    }
    if (!cursor->handle ||
        gdal.OGR_FD_GetFieldCount(gdal.OGR_L_GetLayerDefn(cursor->handle)) < layer->attributes.count)
        return fail(error, EIO, "cannot open it a second time; --threads 1 needs no more than one");
    return ignore_fields(layer, cursor->handle, error) &&
           decoder_open(&cursor->decoder, layer->given_encoding, layer->declared_encoding, error);
}

bool ogr_begin(Layer *base, Error *error) {
    OgrLayer *layer = (OgrLayer *)base;
    if (!set_filter(layer, error) || !choose_workers(layer, error))
        return false;
    if (!(layer->cursors = calloc(base->workers, sizeof(Cursor))))
        return fail_memory(error);
    for (int i = 0; i < base->workers; i++)
        if (!open_cursor(layer, &layer->cursors[i], error))
            return false;
    gdal.OGR_L_ResetReading(layer->handle);
    return true;
}

bool ogr_plan(Layer *base, Piece **piece, Error *error) {
    OgrLayer *layer = (OgrLayer *)base;
    if (layer->ids_a_piece ? layer->next_id >= layer->end_id : layer->ended)
        return true;
    Range *range = layer_new_piece(base, sizeof *range, error);
    if (!range)
        return false;
    range->first_id = layer->next_id;
    range->end_id = layer->next_id += layer->ids_a_piece;
    *piece = &range->piece;
    return true;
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

static bool add_feature(const OgrLayer *layer, int worker, OGRFeatureH feature, Piece *piece, Builder *row,
                        Error *error) {
    const Table *table = layer->layer.table;
    Cursor *cursor = &layer->cursors[worker];
    Buffer *wkb = &cursor->wkb;
    bool wanted = true;
    if (table->has_geometry &&
        (!export_geometry(wkb, gdal.OGR_F_GetGeometryRef(feature), table->wkb_type, error) ||
         (!wkb->size && has_driver(layer, "CSV") &&
          !csv_check_no_geometry(feature, gdal.OGR_L_GetLayerDefn(cursor->handle), error)) ||
         !layer_add_geometry(&layer->layer, worker, wkb, row, &wanted, error)))
        return false;
    if (!wanted)
        return true;
    for (int i = 1; i <= layer->extra_geometries; i++) {
        Builder *column = &row->children[table->row.child_count - 2 - layer->extra_geometries + i];
        if (!export_geometry(wkb, gdal.OGR_F_GetGeomFieldRef(feature, i), WKB_ANY, error))
            return false;
        if (!(wkb->size ? builder_add_bytes(column, wkb->data, wkb->size) : builder_add_null(column)))
            return fail_memory(error);
    }
    return attributes_read(&layer->attributes, feature, &cursor->decoder, row, error) &&
           layer_end_row(piece, row, error);
}

static bool seek(const OgrLayer *layer, Cursor *cursor, const Range *range, Error *error) {
    cursor->features_read = range->first_id - layer->first_id;
    if (!has_driver(layer, "GPKG"))
        return gdal_check(&range->piece.complaints,
                          gdal.OGR_L_SetNextByIndex(cursor->handle, range->first_id) == OGRERR_NONE, error);
    return set_condition(cursor->handle,
                         text_format("\"%1$s\" >= %2$" PRId64 " AND \"%1$s\" < %3$" PRId64,
                                     gdal.OGR_L_GetFIDColumn(cursor->handle), range->first_id, range->end_id),
                         error);
}

static bool is_full(const OgrLayer *layer, const Range *range, int count) {
    return layer->ids_a_piece ? count == layer->ids_a_piece
                              : count == BATCH_ROWS || range->piece.batches.size;
}

bool ogr_read(Layer *base, Piece *piece, int worker, Builder *row, Error *error) {
    OgrLayer *layer = (OgrLayer *)base;
    Cursor *cursor = &layer->cursors[worker];
    const Range *range = (const Range *)piece;
    if (layer->ids_a_piece && !seek(layer, cursor, range, error))
        return false;
    bool ended = layer->ended;
    for (int count = 0; !ended && !is_full(layer, range, count); count++) {
        OGRFeatureH feature = gdal.OGR_L_GetNextFeature(cursor->handle);
        /* A shapefile passes over deleted records, and so can lead into the next range. */
        ended = !feature || (layer->ids_a_piece && gdal.OGR_F_GetFID(feature) >= range->end_id);
        cursor->features_read++;
        const bool added = (ended || add_feature(layer, worker, feature, piece, row, error)) &&
                           gdal_check(&piece->complaints, true, error);
        gdal.OGR_F_Destroy(feature);
        if (!added)
            return fail_context(error, "feature %" PRId64, cursor->features_read);
    }
    if (ended && !layer->ids_a_piece)
        layer->ended = true;
    const int64_t total = layer->ids_a_piece ? layer->end_id - layer->first_id : layer->feature_count;
    piece->share = total > 0 ? (double)cursor->features_read / (double)total : 0;
    return true;
}

void ogr_close(Layer *base) {
    OgrLayer *layer = (OgrLayer *)base;
    for (int i = 0; layer->cursors && i < base->workers; i++) {
        Cursor *cursor = &layer->cursors[i];
        decoder_close(&cursor->decoder);
        buffer_free(&cursor->wkb);
        if (cursor->dataset)
            gdal.GDALClose(cursor->dataset);
    }
    free(layer->cursors);
}
