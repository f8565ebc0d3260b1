/* GDAL's fastest way through an OSM file: all five layers in one pass, each feature built and dropped.
 * Prints the rows of each layer as JSON. */
#include <stdio.h>

#include <gdal.h>
#include <ogr_api.h>

enum { LAYER_COUNT = 5 };

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: gdal_pass FILE.osm.pbf\n", stderr);
        return 2;
    }
    GDALAllRegister();
    /* Warnings about the data are no part of the job. */
    CPLPushErrorHandler(CPLQuietErrorHandler);
    GDALDatasetH dataset = GDALOpenEx(argv[1], GDAL_OF_VECTOR | GDAL_OF_VERBOSE_ERROR, NULL, NULL, NULL);
    if (!dataset || GDALDatasetGetLayerCount(dataset) != LAYER_COUNT) {
        fprintf(stderr, "%s is not an OSM file. %s\n", argv[1], CPLGetLastErrorMsg());
        return 1;
    }
    OGRLayerH layers[LAYER_COUNT];
    for (int i = 0; i < LAYER_COUNT; i++)
        layers[i] = GDALDatasetGetLayer(dataset, i);

    long rows[LAYER_COUNT] = {0};
    OGRLayerH layer;
    for (OGRFeatureH feature; (feature = GDALDatasetGetNextFeature(dataset, &layer, NULL, NULL, NULL));) {
        for (int i = 0; i < LAYER_COUNT; i++)
            rows[i] += layer == layers[i];
        OGR_F_Destroy(feature);
    }

    for (int i = 0; i < LAYER_COUNT; i++)
        printf("%s\"%s\": %ld", i ? ", " : "{", OGR_L_GetName(layers[i]), rows[i]);
    puts("}");
    GDALClose(dataset);
    return 0;
}
