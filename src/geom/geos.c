#include "geom/geos.h"

#include <stdio.h>
#include <stdlib.h>

static void keep_message(const char *message, void *context) {
    Geos *geos = context;
    (void)snprintf(geos->message, sizeof geos->message, "%s", message);
}

bool geos_open(Geos *geos) {
    geos->handle = GEOS_init_r();
    keep_message("out of memory", geos);
    if (geos->handle)
        GEOSContext_setErrorMessageHandler_r(geos->handle, keep_message, geos);
    return geos->handle != NULL;
}

void geos_close(Geos *geos) {
    if (geos->handle)
        GEOS_finish_r(geos->handle);
    geos->handle = NULL;
}

static GEOSCoordSequence *make_sequence(Geos *geos, Vertices vertices) {
    if (vertices.stride == 2 && (uintptr_t)vertices.ordinates % sizeof(double) == 0)
        return GEOSCoordSeq_copyFromBuffer_r(geos->handle, (const double *)vertices.ordinates, vertices.count,
                                             0, 0);
    GEOSCoordSequence *sequence = GEOSCoordSeq_create_r(geos->handle, vertices.count, 2);
    for (uint32_t i = 0; sequence && i < vertices.count; i++) {
        Xy vertex = vertex_at(vertices, i);
        GEOSCoordSeq_setXY_r(geos->handle, sequence, i, vertex.x, vertex.y);
    }
    return sequence;
}

typedef GEOSGeometry *Constructor(GEOSContextHandle_t handle, GEOSCoordSequence *sequence);

static GEOSGeometry *from_next_ring(Geos *geos, Part *part, Constructor *construct) {
    Vertices vertices;
    GEOSCoordSequence *sequence = part_next_ring(part, &vertices) ? make_sequence(geos, vertices) : NULL;
    return sequence ? construct(geos->handle, sequence) : NULL;
}

static void destroy_all(Geos *geos, GEOSGeometry **geometries, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        GEOSGeom_destroy_r(geos->handle, geometries[i]);
}

static GEOSGeometry *from_polygon(Geos *geos, Part part) {
    uint32_t count = part.rings, made = 0;
    if (count == 0)
        return GEOSGeom_createEmptyPolygon_r(geos->handle);
    GEOSGeometry **rings = malloc(count * sizeof(GEOSGeometry *)), *polygon = NULL;
    if (!rings)
        return NULL;
    while (made < count && (rings[made] = from_next_ring(geos, &part, GEOSGeom_createLinearRing_r)))
        made++;
    if (made == count)
        polygon = GEOSGeom_createPolygon_r(geos->handle, rings[0], rings + 1, count - 1);
    else
        destroy_all(geos, rings, made);
    free(rings);
    return polygon;
}

GEOSGeometry *geos_from_part(Geos *geos, Part part) {
    switch (part.type) {
    case GEOMETRY_POINT:
        return from_next_ring(geos, &part, GEOSGeom_createPoint_r);
    case GEOMETRY_LINE:
        return from_next_ring(geos, &part, GEOSGeom_createLineString_r);
    case GEOMETRY_POLYGON:
        return from_polygon(geos, part);
    default:
        keep_message("unsupported geometry type", geos);
        return NULL;
    }
}

// NOLINTNEXTLINE(misc-no-recursion): geometry_open bounds the depth.
static GEOSGeometry *from_next_shape(Geos *geos, Parts *parts) {
    Part part;
    if (!parts_next_shape(parts, &part))
        return NULL;
    if (part.type < GEOMETRY_MULTIPOINT || part.type > GEOMETRY_COLLECTION)
        return geos_from_part(geos, part);

    GEOSGeometry **members = malloc((part.members + 1) * sizeof(GEOSGeometry *)), *collection = NULL;
    if (!members)
        return NULL;
    uint32_t made = 0;
    while (made < part.members && (members[made] = from_next_shape(geos, parts)))
        made++;
    int type = GEOS_MULTIPOINT + (int)(part.type - GEOMETRY_MULTIPOINT);
    if (made == part.members)
        collection = GEOSGeom_createCollection_r(geos->handle, type, members, made);
    else
        destroy_all(geos, members, made);
    free(members);
    return collection;
}

GEOSGeometry *geos_from_geometry(Geos *geos, const Geometry *geometry) {
    Parts parts = geometry_parts(geometry);
    return from_next_shape(geos, &parts);
}
