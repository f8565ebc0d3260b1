#include "osm/bbox.h"

#include "osm/ring_shape.h"

typedef struct {
    double west, south, east, north;
} Window;

static bool segment_meets(Degrees a, Degrees b, Window window) {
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

static bool path_meets(const Location *vertices, uint32_t count, Window window) {
    for (uint32_t i = 0; i < count; i++)
        if (segment_meets(to_degrees(vertices[i - (i > 0)]), to_degrees(vertices[i]), window))
            return true;
    return false;
}

static bool paths_meet(const Features *features, size_t first_path, Window window) {
    const Path *paths = BUFFER_ITEMS(&features->paths, Path);
    bool surrounded = false; /* by the polygon whose rings are being visited */
    for (size_t path = first_path; path < BUFFER_COUNT(&features->paths, Path); path++) {
        if (surrounded && paths[path].kind != PATH_HOLE)
            break;
        const uint32_t start = features_vertex_start(features, path), count = paths[path].vertex_end - start;
        const Location *vertices = BUFFER_ITEMS(&features->vertices, Location) + start;
        const LatticeBox box = lattice_box_of(vertices, count);
        if (lattice_degrees(box.east) < window.west || lattice_degrees(box.west) > window.east ||
            lattice_degrees(box.north) < window.south || lattice_degrees(box.south) > window.north)
            continue;
        if (path_meets(vertices, count, window))
            return true;
        if (paths[path].kind >= PATH_SHELL &&
            path_side(vertices, count, (Degrees){window.west, window.south}) == SIDE_INSIDE)
            surrounded = paths[path].kind == PATH_SHELL;
    }
    return surrounded;
}

bool last_paths_meet_bbox(const Features *features, size_t first_path) {
    const Window window = {features->bbox[0], features->bbox[1], features->bbox[2], features->bbox[3]};
    if (window.west <= window.east)
        return paths_meet(features, first_path, window);
    return paths_meet(features, first_path, (Window){window.west, window.south, 180, window.north}) ||
           paths_meet(features, first_path, (Window){-180, window.south, window.east, window.north});
}
