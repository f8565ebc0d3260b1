#include "osm/bbox.h"

#include "osm/window.h"

static bool paths_meet(const Features *features, size_t first_path, Window window) {
    const Path *paths = BUFFER_ITEMS(&features->paths, Path);
    Contact contact = CONTACT_NONE;
    for (size_t path = first_path; contact != CONTACT_MEETS && path < BUFFER_COUNT(&features->paths, Path);
         path++) {
        const uint32_t start = features_vertex_start(features, path), count = paths[path].vertex_end - start;
        const Location *vertices = BUFFER_ITEMS(&features->vertices, Location) + start;
        const LatticeBox box = lattice_box_of(vertices, count);
        const bool is_apart =
            lattice_degrees(box.east) < window.west || lattice_degrees(box.west) > window.east ||
            lattice_degrees(box.north) < window.south || lattice_degrees(box.south) > window.north;
        contact =
            contact_after(contact, paths[path].kind,
                          is_apart ? CONTACT_NONE : path_contact(paths[path].kind, vertices, count, window));
    }
    return contact != CONTACT_NONE;
}

bool last_paths_meet_bbox(const Features *features, size_t first_path) {
    Window windows[2];
    const int count = windows_of_bbox(features->bbox, windows);
    return paths_meet(features, first_path, windows[0]) ||
           (count > 1 && paths_meet(features, first_path, windows[1]));
}
