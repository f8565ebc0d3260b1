#include "geom/sphere.h"

#include <string.h>

/* A box around part of the unit sphere. */
typedef struct {
    Box equatorial;
    double min_z, max_z;
} SpaceBox;

static SpaceBox stored_box(const Geometry *geography) {
    float z[2];
    memcpy(z, geography->shape - sizeof z, sizeof z);
    FloatBox box = geography->box;
    return (SpaceBox){{box.min_x, box.min_y, box.max_x, box.max_y}, z[0], z[1]};
}

static SpaceBox box_of_vertices(const Geometry *geography) {
    SpaceBox box = {EMPTY_BOX, INFINITY, -INFINITY};
    Part part;
    for (Parts parts = geometry_parts(geography); parts_next(&parts, &part);)
        for (Vertices chain; part_next_ring(&part, &chain);)
            for (uint32_t i = 0; i < chain.count; i++) {
                Xy degrees = vertex_at(chain, i);
                double longitude = degrees.x * (M_PI / 180), latitude = degrees.y * (M_PI / 180);
                double radius = cos(latitude), z = sin(latitude);
                box.equatorial =
                    box_add(box.equatorial, (Xy){radius * cos(longitude), radius * sin(longitude)});
                box.min_z = MIN(z, box.min_z);
                box.max_z = MAX(z, box.max_z);
            }
    return box;
}

Box sphere_box(const Geometry *geography, double angle) {
    SpaceBox space = geography->has_box ? stored_box(geography) : box_of_vertices(geography);
    Box flat = space.equatorial;
    double width = flat.max_x - flat.min_x, depth = flat.max_y - flat.min_y,
           height = space.max_z - space.min_z;
    double reach = angle + 1e-9;
    /* PostGIS stores no box for a point or a single arc. An arc leaves its chord by under chord^2 / 4. */
    if (!geography->has_box)
        reach += geography->types & POLYGON_TYPES ? 2 : (width * width + depth * depth + height * height) / 4;

    /* Seen from the axis, the disc around the box fills an angle whose tangent bounds it. */
    Xy centre = {flat.min_x + width / 2, flat.min_y + depth / 2};
    double radius = sqrt(width * width + depth * depth) / 2 + reach;
    double spread = radius / sqrt(centre.x * centre.x + centre.y * centre.y - radius * radius);
    double longitude = atan2(centre.y, centre.x);
    if (!(fabs(longitude) + spread < M_PI)) {
        longitude = 0;
        spread = M_PI;
    }
    return (Box){longitude - spread, space.min_z - reach, longitude + spread, space.max_z + reach};
}
