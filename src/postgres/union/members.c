#include "postgres.h"

#include "postgres/union/members.h"

List *members_of(const Geometry *geometry) {
    List *members = NIL;
    Part part;
    for (Parts parts = geometry_parts(geometry); parts_next(&parts, &part);) {
        Member *member = palloc(sizeof *member);
        const uint8 *bytes = part_shape(part);
        part.rings = Min(part.rings, 1);
        *member = (Member){bytes, parts.next - bytes, part.type, part_box(part)};
        members = lappend(members, member);
    }
    return members;
}

Box members_box(List *members) {
    Box box = EMPTY_BOX;
    ListCell *cell;
    foreach (cell, members)
        box = box_merge(box, ((Member *)lfirst(cell))->box);
    return box;
}

struct varlena *members_collect(List *members, int32 srid) {
    const GeometryType type = ((Member *)linitial(members))->type;
    uint32 head[2] = {type + GEOMETRY_MULTIPOINT - GEOMETRY_POINT, list_length(members)};
    size_t size = geometry_header_size(true) + sizeof head;
    ListCell *cell;
    foreach (cell, members) {
        const Member *member = lfirst(cell);
        size += member->size;
        if (member->type != type)
            head[0] = GEOMETRY_COLLECTION;
    }
    struct varlena *value = union_new_value(size);
    const Box box = members_box(members);
    geometry_write_header((uint8 *)VARDATA(value), srid, &box);
    char *next = mempcpy(VARDATA(value) + geometry_header_size(true), head, sizeof head);
    foreach (cell, members)
        next = mempcpy(next, ((Member *)lfirst(cell))->bytes, ((Member *)lfirst(cell))->size);
    return value;
}

static bool is_well_formed(GeometryType type, Vertices path) {
    if (type == GEOMETRY_POLYGON)
        return path.count >= 4 && xy_equal(vertex_at(path, 0), vertex_at(path, path.count - 1));
    return type == GEOMETRY_POINT || path.count >= 2;
}

bool members_are_well_formed(const Geometry *geometry) {
    Part part;
    for (Parts parts = geometry_parts(geometry); parts_next(&parts, &part);)
        for (Vertices path; part_next_ring(&part, &path);)
            if (!is_well_formed(part.type, path))
                return false;
    return !geometry->has_empty_part;
}

static bool is_finite(const Geometry *geometry) {
    bool finite = true;
    Part part;
    for (Parts parts = geometry_parts(geometry); parts_next(&parts, &part);)
        for (Vertices path; part_next_ring(&part, &path);)
            for (size_t i = 0; i < (size_t)path.count * path.stride; i++)
                finite &= isfinite(path.ordinates[i]);
    return finite;
}

typedef struct {
    Geometry geometry;
    List *members;
    Box box;
} Input;

static bool open_input(Input *input, const struct varlena *value) {
    if (!open_value(&input->geometry, value) || geometry_stride(&input->geometry) != 2 ||
        !geometry_is_only(&input->geometry, POINT_TYPES | LINE_TYPES | POLYGON_TYPES) ||
        !members_are_well_formed(&input->geometry))
        return false;
    input->members = members_of(&input->geometry);
    input->box = members_box(input->members);
    return true;
}

struct varlena *members_join_apart(const struct varlena *first, const struct varlena *second,
                                   bool from_west) {
    Input a, b;
    if (!open_input(&a, first) || !open_input(&b, second) || a.geometry.srid != b.geometry.srid ||
        BOXES_INTERSECT(a.box, b.box) || !is_finite(&a.geometry) || !is_finite(&b.geometry))
        return NULL;
    bool swaps =
        from_west && (a.box.min_x != b.box.min_x ? b.box.min_x < a.box.min_x : b.box.min_y < a.box.min_y);
    return members_collect(swaps ? list_concat(b.members, a.members) : list_concat(a.members, b.members),
                           a.geometry.srid);
}
