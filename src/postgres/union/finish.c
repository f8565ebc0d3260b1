/* Decides who computes a state's result: Selion, PostGIS, or first one and then the other. */
#include "postgres.h"

#include "utils/memutils.h"

#include "geom/union/point_set.h"
#include "postgres/union/mixed.h"
#include "postgres/union/state.h"

static int compare_rows(const ListCell *left, const ListCell *right) {
    const Row *a = lfirst(left), *b = lfirst(right);
    return memcmp(&a->value, &b->value, Min(VARSIZE(&a->value), VARSIZE(&b->value)));
}

/* Returns NULL if PostGIS has to do it. Sorting makes the result independent of the rows' order. */
static struct varlena *dissolve_rows(const UnionState *state, Workspace *workspace, List *rows) {
    Canceller *canceller = workspace_canceller(workspace, state->waiting_bytes / sizeof(Xy));
    list_sort(rows, compare_rows);
    ListCell *cell;
    foreach (cell, rows)
        if (!workspace_cancel_value(workspace, canceller, &((Row *)lfirst(cell))->value))
            return NULL;
    return workspace_dissolve(workspace, canceller, state->srid);
}

static bool has_closed_rings(Part polygon) {
    for (Vertices ring; part_next_ring(&polygon, &ring);)
        if (ring.count < 4 || !xy_equal(vertex_at(ring, 0), vertex_at(ring, ring.count - 1)))
            return false;
    return true;
}

/* PostGIS returns a lone polygon as it is, valid or not. Returns NULL for anything else. */
static struct varlena *lone_polygon(const Row *row) {
    Geometry geometry;
    Part polygon, second;
    if (!open_value(&geometry, &row->value) || !geometry.has_box || geometry.has_empty_part)
        return NULL;
    Parts parts = geometry_parts(&geometry);
    if (!parts_next(&parts, &polygon) || parts_next(&parts, &second) || !has_closed_rings(polygon))
        return NULL;
    const uint8 *shape = part_shape(polygon);
    size_t header_size = geometry.shape - (const uint8 *)VARDATA(&row->value);
    struct varlena *result = union_new_value(header_size + (geometry.end - shape));
    memcpy(mempcpy(VARDATA(result), VARDATA(&row->value), header_size), shape, geometry.end - shape);
    return result;
}

/* An empty row's other SRID is an error to ST_MemUnion, and to ST_Union a replacement for an unknown one. */
static bool needs_postgis(const UnionState *state, const Row *row) {
    Geometry geometry;
    return row->kind == ROW_OTHER || (row->kind == ROW_EMPTY && (state->is_pairwise || state->srid == 0) &&
                                      open_value(&geometry, &row->value) && geometry.srid != state->srid);
}

static struct varlena *finish_waiting(const UnionState *state, Workspace *workspace) {
    List *polygons = NIL;
    for (Row *row = state->first; row; row = row->next)
        if (row->kind == ROW_POLYGONS)
            polygons = lappend(polygons, row);
    if (list_length(polygons) > 1)
        return dissolve_rows(state, workspace, polygons);
    if (polygons == NIL || state->is_pairwise)
        return NULL;
    struct varlena *lone = lone_polygon(linitial(polygons));
    return lone ? lone : dissolve_rows(state, workspace, polygons);
}

static bool read_plain_point(const UnionState *state, const Row *row, Xy *point) {
    Geometry geometry;
    if (!open_value(&geometry, &row->value) || geometry.type != GEOMETRY_POINT ||
        geometry_is_empty(&geometry) || geometry_stride(&geometry) != 2 || geometry.srid != state->srid)
        return false;
    memcpy(point, geometry.end - sizeof *point, sizeof *point);
    return point_set_accepts(*point);
}

/* Returns NULL unless every row is a plain point. */
static struct varlena *finish_points(const UnionState *state) {
    size_t count = 0;
    Xy point;
    for (const Row *row = state->first; row; row = row->next, count++)
        if (row->kind != ROW_OTHER || !read_plain_point(state, row, &point))
            return NULL;
    if (count == 0 || !AllocSizeIsValid(VARHDRSZ + point_set_size(count)))
        return NULL;
    Xy *points = palloc(count * sizeof(Xy)), *next = points;
    for (const Row *row = state->first; row; row = row->next)
        read_plain_point(state, row, next++);
    count = point_set_sort(points, count);
    struct varlena *result = union_new_value(point_set_size(count));
    point_set_write(points, count, state->srid, (uint8 *)VARDATA(result));
    return result;
}

struct varlena *state_finish(UnionState *state, Workspace *workspace) {
    struct varlena *points = state->edgework || state->is_pairwise ? NULL : finish_points(state);
    if (points)
        return points;
    bool has_others = false;
    for (const Row *row = state->first; row && !has_others; row = row->next)
        has_others = needs_postgis(state, row);
    struct varlena *area = state->edgework
                               ? workspace_dissolve(workspace, state_canceller(state), state->srid)
                           : has_others ? NULL
                                        : finish_waiting(state, workspace);
    if (area && !has_others)
        return area;
    List *values = NIL, *aside = NIL;
    for (Row *row = state->first; row; row = row->next)
        values = lappend(values, &row->value);
    if (area)
        values = lcons(mixed_set_aside(area, values, &aside), values);
    struct varlena *result = state->is_pairwise ? stock_union_pairwise(&workspace->stock, values)
                                                : stock_union(&workspace->stock, values);
    return result && aside ? mixed_put_back(result, aside) : result;
}
