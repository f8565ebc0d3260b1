#include "postgres.h"

#include "miscadmin.h"

#include "geom/hilbert.h"
#include "geom/rtree.h"
#include "postgres/union/mixed.h"
#include "postgres/union/workspace.h"

/* A point, line or polygon within a serialized geometry. */
typedef struct {
    const uint8 *bytes;
    size_t size;
    GeometryType type;
    Box box;
} Member;

static List *members_of(const struct varlena *value, int32 *srid) {
    Geometry geometry;
    if (!open_value(&geometry, value))
        elog(ERROR, "the result of a union is malformed");
    *srid = geometry.srid;
    List *members = NIL;
    Part part;
    for (Parts parts = geometry_parts(&geometry); parts_next(&parts, &part);) {
        Member *member = palloc(sizeof *member);
        const uint8 *bytes = part_shape(part);
        *member = (Member){bytes, parts.next - bytes, part.type, part_box(part)};
        members = lappend(members, member);
    }
    return members;
}

static struct varlena *collect(List *members, int32 srid) {
    uint32 head[2] = {GEOMETRY_MULTIPOLYGON, list_length(members)};
    size_t size = geometry_header_size(true) + sizeof head;
    Box box = EMPTY_BOX;
    ListCell *cell;
    foreach (cell, members) {
        const Member *member = lfirst(cell);
        size += member->size;
        box = box_merge(box, member->box);
        if (member->type != GEOMETRY_POLYGON)
            head[0] = GEOMETRY_COLLECTION;
    }
    struct varlena *value = union_new_value(size);
    geometry_write_header((uint8 *)VARDATA(value), srid, &box);
    char *next = mempcpy(VARDATA(value) + geometry_header_size(true), head, sizeof head);
    foreach (cell, members)
        next = mempcpy(next, ((Member *)lfirst(cell))->bytes, ((Member *)lfirst(cell))->size);
    return value;
}

static void *allocate(size_t size) {
    return MemoryContextAllocHuge(CurrentMemoryContext, size);
}

/* Returns NULL if a row could change polygons beyond its box: an arc leaves it, and a Z spreads to all. */
static RtreeNode *index_rows(List *rows) {
    uint32 count = list_length(rows);
    FloatBox *boxes = allocate(count * sizeof *boxes);
    FloatXy *centres = allocate(count * sizeof *centres);
    for (uint32 i = 0; i < count; i++) {
        Geometry row;
        if (!open_value(&row, list_nth(rows, (int)i)) || !geometry_is_only(&row, SIMPLE_TYPES) || row.has_z ||
            row.has_m)
            return NULL;
        boxes[i] = geometry_is_empty(&row) ? NO_BOX : box_round_outward(geometry_box(&row));
        centres[i] = box_centre(boxes[i]);
    }
    HilbertEntry *order = allocate(2 * sizeof *order * count);
    hilbert_sort(centres, count, order);
    RtreeNode *nodes = allocate(rtree_node_count(count) * sizeof *nodes);
    for (uint32 i = 0; i < count; i++)
        rtree_set(nodes, i, boxes[order[i].item]);
    rtree_finish(nodes, count);
    return nodes;
}

struct varlena *mixed_set_aside(struct varlena *area, List *rows, List **aside) {
    const RtreeNode *nodes = index_rows(rows);
    if (!nodes)
        return area;
    int32 srid;
    List *near = NIL;
    ListCell *cell;
    foreach (cell, members_of(area, &srid)) {
        CHECK_FOR_INTERRUPTS();
        Member *polygon = lfirst(cell);
        RtreeSearch search;
        rtree_search(&search, nodes, list_length(rows), box_round_outward(polygon->box));
        /* One always goes, so that PostGIS knows the area's SRID. */
        List **list = !near || rtree_next_leaf(&search) ? &near : aside;
        *list = lappend(*list, polygon);
    }
    return *aside ? collect(near, srid) : area;
}

struct varlena *mixed_put_back(const struct varlena *result, List *aside) {
    int32 srid;
    List *members = members_of(result, &srid);
    return collect(list_concat(members, aside), srid);
}
