/* Whether a geometry touches, crosses or surrounds the box of --bbox. */
#ifndef SELION_OSM_WINDOW_H
#define SELION_OSM_WINDOW_H

#include "osm/ring_shape.h"
#include "osm/rules.h"

typedef struct {
    double west, south, east, north;
} Window;

/* A box that crosses the antimeridian is two windows. Returns their number. */
static inline int windows_of_bbox(const double bbox[4], Window windows[2]) {
    const bool crosses = bbox[0] > bbox[2];
    const Window first = {bbox[0], bbox[1], crosses ? 180 : bbox[2], bbox[3]},
                 second = {-180, bbox[1], bbox[2], bbox[3]};
    windows[0] = first;
    windows[1] = second;
    return 1 + crosses;
}

SHARED bool segment_meets(Degrees a, Degrees b, Window window) {
    if (MAX(a.x, b.x) < window.west || MIN(a.x, b.x) > window.east || MAX(a.y, b.y) < window.south ||
        MIN(a.y, b.y) > window.north)
        return false;
    /* The boxes overlap, so the segment misses only if all four corners are on one side of its line. */
    int left = 0, right = 0;
    for (int corner = 0; corner < 4; corner++) {
        const double x = corner & 1 ? window.east : window.west, y = corner & 2 ? window.north : window.south;
        const double side = (b.x - a.x) * (y - a.y) - (b.y - a.y) * (x - a.x);
        left += side > 0;
        right += side < 0;
    }
    return left < 4 && right < 4;
}

typedef enum { CONTACT_NONE, CONTACT_SURROUNDS, CONTACT_MEETS } Contact;

/* It also takes a ring in pieces: the ring surrounds the window if an odd number of them say so. */
SHARED Contact path_contact(PathKind kind, const Location *vertices, uint32_t count, Window window) {
    for (uint32_t i = 0; i < count; i++)
        if (segment_meets(to_degrees(vertices[i - (i > 0)]), to_degrees(vertices[i]), window))
            return CONTACT_MEETS;
    const Degrees corner = {window.west, window.south};
    return kind >= PATH_SHELL && path_side(vertices, count, corner) == SIDE_INSIDE ? CONTACT_SURROUNDS
                                                                                   : CONTACT_NONE;
}

/* A geometry's contact after one more of its paths. Only a hole can undo its shell's surrounding. */
SHARED Contact contact_after(Contact so_far, PathKind kind, Contact own) {
    if (so_far == CONTACT_MEETS || (so_far == CONTACT_SURROUNDS && kind != PATH_HOLE))
        return CONTACT_MEETS;
    return own == CONTACT_NONE ? so_far : own == CONTACT_SURROUNDS && kind == PATH_HOLE ? CONTACT_NONE : own;
}

#endif
