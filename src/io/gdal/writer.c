#include "io/gdal/writer.h"

#include <stdlib.h>
#include <unistd.h>

#include "io/gdal/crs.h"
#include "io/gdal/features.h"

/* Where a driver's defaults would lose data, or what it says of itself would mislead. */
static const struct Quirk {
    const char *driver;
    bool one_layer, skips_empty;
    const char *layer_options[2];
} quirks[] = {
    {"ESRI Shapefile", .one_layer = true, .layer_options = {"ENCODING=UTF-8"}},
    {"CSV", .one_layer = true, .layer_options = {"GEOMETRY=AS_WKT"}},
    {"FlatGeobuf", .one_layer = true, .skips_empty = true},
    {"GeoJSONSeq", .one_layer = true},
    {"MapInfo File", .one_layer = true},
    {"SQLite", .layer_options = {"LAUNDER=NO"}},
    {.driver = NULL},
};

static const struct Quirk *find_quirk(GDALDriverH driver) {
    const struct Quirk *quirk = quirks;
    while (quirk->driver && strcmp(quirk->driver, gdal.GDALGetDriverShortName(driver)) != 0)
        quirk++;
    return quirk;
}

static bool writes_extension(GDALDriverH driver, const char *extension) {
    const char *listed = gdal.GDALGetMetadataItem(driver, GDAL_DMD_EXTENSIONS, NULL);
    if (!gdal.GDALGetMetadataItem(driver, GDAL_DCAP_VECTOR, NULL) ||
        !gdal.GDALGetMetadataItem(driver, GDAL_DCAP_CREATE, NULL))
        return false;
    for (size_t length; listed && *listed; listed += length + (listed[length] != '\0')) {
        length = strcspn(listed, " ");
        if (length == strlen(extension) && strncasecmp(listed, extension, length) == 0)
            return true;
    }
    return false;
}

/* A journal or a spatial index of the file to be replaced would be taken for the new one's. */
static bool check_leftovers(const char *output, Error *error) {
    static const char *const endings[] = {"-wal", "-journal", ".qix", ".sbn"};
    const char *dot = strrchr(output, '.');
    bool clear = true;
    for (size_t i = 0; clear && i < (strcasecmp(dot, ".shp") == 0 ? COUNT_OF(endings) : 2); i++) {
        char *path =
            text_format("%.*s%s", (int)(*endings[i] == '.' ? (size_t)(dot - output) : strlen(output)), output,
                        endings[i]);
        clear = !path
                    ? fail_memory(error)
                    : access(path, F_OK) != 0 ||
                          fail(error, EEXIST,
                               "%s would not fit a new %s; close the program that has it open, or remove it",
                               path, output);
        free(path);
    }
    return clear;
}

bool gdal_choose_format(Format *format, const char *output, Error *error) {
    Complaints complaints;
    if (!gdal_listen(&complaints, error))
        return fail_context(error, "%s", output);
    const char *extension = strrchr(output, '.') + 1;
    *format = (Format){.output = output};
    for (int i = 0; !format->driver && i < gdal.GDALGetDriverCount(); i++)
        if (writes_extension(gdal.GDALGetDriver(i), extension))
            format->driver = gdal.GDALGetDriver(i);
    format->holds_layers = format->driver && !find_quirk(format->driver)->one_layer &&
                           gdal.GDALGetMetadataItem(format->driver, GDAL_DCAP_MULTIPLE_VECTOR_LAYERS, NULL);
    gdal_stop_listening();
    if (!format->driver)
        return fail(error, EINVAL,
                    "%s: GDAL writes no .%s files; for a folder of GeoParquet, end the name with /", output,
                    extension);
    return check_leftovers(output, error);
}

typedef struct {
    Job *job;
    const Format *format;
    GDALDatasetH dataset;
    Complaints complaints;
} Writer;

/* Some drivers ignore failed writes, which then show only in errno. */
static bool check(const Writer *writer, bool succeeded, Error *error) {
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO)
        return fail_errno(error, "cannot write %s", writer->format->output);
    return gdal_check(&writer->complaints, succeeded, error) ||
           fail_context(error, "cannot write %s", writer->format->output);
}

static OGRLayerH create_layer(Writer *writer, const Table *table, Error *error) {
    const uint32_t type = table->wkb_type;
    char code[16];
    snprintf(code, sizeof code, "%d", table->epsg);
    OGRSpatialReferenceH crs = table->projjson ? crs_from_text(table->epsg ? code : table->projjson) : NULL;
    OGRLayerH layer = gdal.GDALDatasetCreateLayer(
        writer->dataset, table->name, crs,
        table->has_geometry ? gdal.OGR_GT_SetModifier(wkb_shape(type), wkb_has_z(type), wkb_has_m(type))
                            : wkbNone,
        (char **)find_quirk(writer->format->driver)->layer_options);
    if (crs)
        gdal.OSRRelease(crs);
    if (!check(writer, layer != NULL, error))
        return NULL;
    if (table->has_geometry && !gdal.OGR_FD_GetGeomFieldCount(gdal.OGR_L_GetLayerDefn(layer))) {
        fail(error, EINVAL, "%s: this format holds no geometry", writer->format->output);
        return NULL;
    }
    return check(writer, create_fields(layer, table), error) ? layer : NULL;
}

static bool write_batch(Writer *writer, OGRLayerH layer, const Table *table, const struct ArrowArray *batch,
                        Error *error) {
    const bool skips_empty = find_quirk(writer->format->driver)->skips_empty;
    OGRFeatureH feature = gdal.OGR_F_Create(gdal.OGR_L_GetLayerDefn(layer));
    Buffer scratch = {0};
    bool written = feature || fail_memory(error);
    for (int64_t row = 0; written && row < batch->length; row++) {
        written = fill_feature(feature, table, batch, row, &scratch) || fail_memory(error);
        OGRGeometryH geometry = gdal.OGR_F_GetGeometryRef(feature);
        if (written && skips_empty && table->has_geometry && (!geometry || gdal.OGR_G_IsEmpty(geometry)))
            written = fail(error, ENOTSUP, "%s: this format would drop the features without a geometry",
                           writer->format->output);
        written = written && check(writer, gdal.OGR_L_CreateFeature(layer, feature) == OGRERR_NONE, error);
    }
    buffer_free(&scratch);
    gdal.OGR_F_Destroy(feature);
    return written;
}

static bool write_table(Writer *writer, JobTable *table, Error *error) {
    OGRLayerH layer = create_layer(writer, table->table, error);
    for (bool written = layer != NULL; written;) {
        struct ArrowArray batch;
        if (!job_read(writer->job, table, &batch, error))
            return false;
        if (!batch.release)
            return true;
        written = write_batch(writer, layer, table->table, &batch, error);
        array_release(&batch);
    }
    return false;
}

static bool write_tables(Writer *writer, Error *error) {
    const bool transacts = gdal.GDALDatasetTestCapability(writer->dataset, ODsCTransactions);
    if (transacts &&
        !check(writer, gdal.GDALDatasetStartTransaction(writer->dataset, false) == OGRERR_NONE, error))
        return false;
    for (size_t i = 0; i < writer->job->table_count; i++)
        if (!write_table(writer, &writer->job->tables[i], error))
            return false;
    return !transacts ||
           check(writer, gdal.GDALDatasetCommitTransaction(writer->dataset) == OGRERR_NONE, error);
}

bool gdal_write(Job *job, const Format *format, const char *path, Error *error) {
    Writer writer = {.job = job, .format = format};
    char *name = gdal_file_name("", path);
    if (!name || !gdal_listen(&writer.complaints, error)) {
        free(name);
        return name ? false : fail_memory(error);
    }
    errno = 0;
    writer.dataset = gdal.GDALCreate(format->driver, name, 0, 0, 0, GDT_Unknown, NULL);
    bool written = check(&writer, writer.dataset != NULL, error) && write_tables(&writer, error);
    if (writer.dataset)
        gdal.GDALClose(writer.dataset);
    written = written && check(&writer, true, error);
    gdal_stop_listening();
    if (written && *writer.complaints.warning)
        job_note(job, "%s", writer.complaints.warning);
    free(name);
    return written;
}
