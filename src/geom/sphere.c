#include "geom/sphere.h"

#include <string.h>

#include "geom/side.h"

#define RADIANS_PER_DEGREE (M_PI / 180)
#define SPARE_ANGLE 1e-9

/* A box around part of the unit sphere. */
typedef struct {
    Box equatorial;
    double min_z, max_z;
} SpaceBox;

static SpaceBox read_ranges(const void *bytes) {
    float ranges[6];
    memcpy(ranges, bytes, sizeof ranges);
    return (SpaceBox){{ranges[0], ranges[2], ranges[1], ranges[3]}, ranges[4], ranges[5]};
}

static SpaceBox box_of_vertices(const Geometry *geography) {
    SpaceBox box = {EMPTY_BOX, INFINITY, -INFINITY};
    Part part;
    for (Parts parts = geometry_parts(geography); parts_next(&parts, &part);)
        for (Vertices chain; part_next_ring(&part, &chain);)
            for (uint32_t i = 0; i < chain.count; i++) {
                Xy degrees = vertex_at(chain, i);
                double longitude = degrees.x * RADIANS_PER_DEGREE, latitude = degrees.y * RADIANS_PER_DEGREE;
                double radius = cos(latitude), z = sin(latitude);
                box.equatorial =
                    box_add(box.equatorial, (Xy){radius * cos(longitude), radius * sin(longitude)});
                box.min_z = MIN(z, box.min_z);
                box.max_z = MAX(z, box.max_z);
            }
    return box;
}

/* Seen from the axis, a disc at this distance from it fills an angle whose tangent bounds it. */
static Box box_of_disc(double longitude, double from_axis, double radius, double min_z, double max_z) {
    double spread = radius / sqrt(from_axis * from_axis - radius * radius);
    if (!(fabs(longitude) + spread < M_PI && from_axis > 0))
        return (Box){-M_PI, min_z, M_PI, max_z};
    return (Box){longitude - spread, min_z, longitude + spread, max_z};
}

Box sphere_box_of_point(Xy degrees, double angle) {
    double latitude = degrees.y * RADIANS_PER_DEGREE, z = sin(latitude), reach = angle + SPARE_ANGLE;
    return box_of_disc(degrees.x * RADIANS_PER_DEGREE, cos(latitude), reach, z - reach, z + reach);
}

static Box flatten(SpaceBox space, double reach) {
    Box flat = space.equatorial;
    double width = flat.max_x - flat.min_x, depth = flat.max_y - flat.min_y;
    Xy centre = {flat.min_x + width / 2, flat.min_y + depth / 2};
    return box_of_disc(atan2(centre.y, centre.x), sqrt(centre.x * centre.x + centre.y * centre.y),
                       sqrt(width * width + depth * depth) / 2 + reach, space.min_z - reach,
                       space.max_z + reach);
}

Box sphere_box_of_ranges(const void *ranges, double angle) {
    return flatten(read_ranges(ranges), angle + SPARE_ANGLE);
}

Box sphere_box(const Geometry *geography, double angle) {
    if (geography->has_box)
        return sphere_box_of_ranges(geography->shape - SPHERE_RANGES_SIZE, angle);
    SpaceBox space = box_of_vertices(geography);
    double width = space.equatorial.max_x - space.equatorial.min_x,
           depth = space.equatorial.max_y - space.equatorial.min_y, height = space.max_z - space.min_z;
    /* PostGIS stores no box for a point or a single arc. An arc leaves its chord by under chord^2 / 4. */
    double bulge =
        geography->types & POLYGON_TYPES ? 2 : (width * width + depth * depth + height * height) / 4;
    return flatten(space, angle + SPARE_ANGLE + bulge);
}

static Xy range_of_product(Xy factors, double middle, double half) {
    double low = middle - half, high = middle + half;
    return (Xy){MIN(factors.x * low, factors.y * low), MAX(factors.x * high, factors.y * high)};
}

Box sphere_shadow(Box box) {
    double nearest = MAX(MAX(box.min_y, -box.max_y), 0), furthest = MAX(-box.min_y, box.max_y);
    Xy radii = {sqrt(MAX(1 - furthest * furthest, 0)), sqrt(MAX(1 - nearest * nearest, 0))};
    double half = (box.max_x - box.min_x) / 2, sine = sin(box.min_x + half), cosine = cos(box.min_x + half);
    if (!(half < 1))
        return (Box){-radii.y, -radii.y, radii.y, radii.y};
    Xy x = range_of_product(radii, cosine, half * (fabs(sine) + half) + SPARE_ANGLE);
    Xy y = range_of_product(radii, sine, half * (fabs(cosine) + half) + SPARE_ANGLE);
    return (Box){x.x, y.x, x.y, y.y};
}

/* A flat map in metres with the point at its origin. On the map that keeps great circles straight, a vertex
 * at distance r would lie less than warp * r^2 from where it does here. */
typedef struct {
    Xy origin, scale;
    double warp;
    double at_least, at_most; /* the distance to the edges so far */
} Map;

#define WGS84_RADIUS 6378137.0
#define WGS84_MEAN_RADIUS 6371008.7714
#define WGS84_ECCENTRICITY_SQUARED 6.69437999014e-3
#define MAP_DEGREES 2.0
#define MAP_MAX_LATITUDE 80.0
#define SPARE_METRES 1e-3

static Map map_around(Xy point, bool use_spheroid) {
    double sine = sin(point.y * RADIANS_PER_DEGREE), cosine = cos(point.y * RADIANS_PER_DEGREE);
    double flattening = 1 - WGS84_ECCENTRICITY_SQUARED * sine * sine;
    double east = use_spheroid ? WGS84_RADIUS / sqrt(flattening) : WGS84_MEAN_RADIUS;
    double north = use_spheroid ? east * (1 - WGS84_ECCENTRICITY_SQUARED) / flattening : east;
    return (Map){point,
                 {east * cosine * RADIANS_PER_DEGREE, north * RADIANS_PER_DEGREE},
                 (1 + 2 * fabs(sine) / cosine) / WGS84_MEAN_RADIUS,
                 INFINITY,
                 INFINITY};
}

static inline bool place(const Map *map, Xy degrees, Xy *metres) {
    Xy step = {degrees.x - map->origin.x, degrees.y - map->origin.y};
    *metres = (Xy){step.x * map->scale.x, step.y * map->scale.y};
    return fabs(step.x) < MAP_DEGREES && fabs(step.y) < MAP_DEGREES;
}

/* Measures to each edge, and counts those that cross the positive x axis. False if the chain leaves the map.
 */
static bool follow_chain(Map *map, Vertices chain, uint32_t *crossings) {
    Xy from, to;
    if (!place(map, vertex_at(chain, 0), &from))
        return false;
    for (uint32_t i = chain.count > 1; i < chain.count; i++, from = to) {
        if (!place(map, vertex_at(chain, i), &to))
            return false;
        double distance = sqrt(squared_distance((Xy){0, 0}, from, to));
        double doubt =
            SPARE_METRES + map->warp * MAX(from.x * from.x + from.y * from.y, to.x * to.x + to.y * to.y);
        map->at_least = MIN(map->at_least, distance - doubt);
        map->at_most = MIN(map->at_most, distance + doubt);
        *crossings += ((from.y > 0) != (to.y > 0)) & ((from.x * to.y > to.x * from.y) == (to.y > 0));
    }
    return true;
}

static bool is_whole_chain(GeometryType type, Vertices chain) {
    if (type != GEOMETRY_POLYGON)
        return type == GEOMETRY_POINT || chain.count > 1;
    return chain.count >= 4 && xy_equal(vertex_at(chain, 0), vertex_at(chain, chain.count - 1));
}

Verdict sphere_is_near(const Geometry *geography, Xy point, double metres, bool use_spheroid) {
    enum { MAX_VERTICES = 2048 }; /* beyond this, PostGIS's tree of edges is faster */
    if (!geometry_is_only(geography, POINT_TYPES | LINE_TYPES | POLYGON_TYPES) || geography->has_empty_part ||
        geography->vertex_count > MAX_VERTICES || !(fabs(point.y) < MAP_MAX_LATITUDE && metres >= 0))
        return VERDICT_UNSURE;
    Map map = map_around(point, use_spheroid);
    uint32_t shells = 0, holes = 0; /* around the point */
    Part part;
    for (Parts parts = geometry_parts(geography); parts_next(&parts, &part);) {
        uint32_t *rings = &shells;
        for (Vertices chain; part_next_ring(&part, &chain); rings = &holes) {
            uint32_t crossings = 0;
            if (!is_whole_chain(part.type, chain) || !follow_chain(&map, chain, &crossings))
                return VERDICT_UNSURE;
            *rings += part.type == GEOMETRY_POLYGON && crossings % 2;
        }
    }
    /* PostGIS finds the nearest spot on a sphere, and only then measures to it on the spheroid. */
    double detour = geography->vertex_count > 1 ? 1 + 2 * WGS84_ECCENTRICITY_SQUARED : 1;
    if (map.at_most * detour < metres)
        return VERDICT_YES;
    if (holes > 0 || shells > 1 || map.at_least <= 0)
        return VERDICT_UNSURE;
    return shells ? VERDICT_YES : map.at_least > metres ? VERDICT_NO : VERDICT_UNSURE;
}
