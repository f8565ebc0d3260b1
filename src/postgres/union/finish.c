/* Decides who computes a state's result: Selion, PostGIS, or first one and then the other. */
#include "postgres.h"

#include "utils/memutils.h"

#include "geom/union/point_set.h"
#include "postgres/union/members.h"
#include "postgres/union/mixed.h"
#include "postgres/union/state.h"

static UnionForm form_of(const UnionState *state) {
    return state->is_pairwise ? FORM_MEMUNION : FORM_UNION;
}

static List *values_of(const UnionState *state) {
    List *values = NIL;
    for (Row *row = state->first; row; row = row->next)
        values = lappend(values, &row->value);
    return values;
}

static int compare_values(const ListCell *left, const ListCell *right) {
    const struct varlena *a = lfirst(left), *b = lfirst(right);
    return memcmp(a, b, Min(VARSIZE(a), VARSIZE(b)));
}

/* Sorting makes the result independent of the rows' order. */
static struct varlena *dissolve_values(const UnionState *state, Workspace *workspace, List *polygons) {
    list_sort(polygons, compare_values);
    Geometry *geometries = palloc(list_length(polygons) * sizeof *geometries);
    ListCell *cell;
    foreach (cell, polygons) {
        *geometries = reopen_value(lfirst(cell));
        lfirst(cell) = geometries++;
    }
    return workspace_union(workspace, form_of(state), polygons, values_of(state), state->is_continued);
}

/* PostGIS returns a lone polygon as it is, valid or not. Returns NULL for anything else. */
static struct varlena *lone_polygon(const struct varlena *value) {
    const Geometry geometry = reopen_value(value);
    Parts parts = geometry_parts(&geometry);
    Part polygon;
    if (!geometry.has_box || count_polygons(&geometry) > 1 || !members_are_well_formed(&geometry) ||
        !parts_next(&parts, &polygon))
        return NULL;
    const uint8 *shape = part_shape(polygon);
    size_t header_size = geometry.shape - (const uint8 *)VARDATA(value);
    struct varlena *result = union_new_value(header_size + (geometry.end - shape));
    memcpy(mempcpy(VARDATA(result), VARDATA(value), header_size), shape, geometry.end - shape);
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
    bool has_others = false;
    for (Row *row = state->first; row && !has_others; row = row->next) {
        has_others = needs_postgis(state, row);
        if (row->kind == ROW_POLYGONS)
            polygons = lappend(polygons, &row->value);
    }
    if (has_others || list_length(polygons) < (state->is_pairwise ? 2 : 1))
        return stock_union(&workspace->stock, form_of(state), values_of(state));
    struct varlena *unseen = state->is_pairwise           ? members_join_apart(polygons, true)
                             : list_length(polygons) == 1 ? lone_polygon(linitial(polygons))
                                                          : NULL;
    return unseen ? unseen : dissolve_values(state, workspace, polygons);
}

/* Returns NULL if PostGIS fails on a collapsed row. */
static struct varlena *finish_cancelled(const UnionState *state, Workspace *workspace) {
    struct varlena *area = workspace_dissolve(workspace, state_canceller(state), state->srid);
    bool has_others = false, has_collapsed = false;
    for (const Row *row = state->first; row; row = row->next) {
        has_others |= needs_postgis(state, row);
        has_collapsed |= row->kind == ROW_COLLAPSED;
    }
    if (!has_others && !has_collapsed)
        return area;
    List *values = values_of(state), *aside = NIL;
    values = lcons(mixed_set_aside(area, values, &aside), values);
    struct varlena *result =
        (has_collapsed ? stock_try_union : stock_union)(&workspace->stock, form_of(state), values);
    return result && aside ? mixed_put_back(result, aside) : result;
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
    if (!state->edgework) {
        struct varlena *points = state->is_pairwise ? NULL : finish_points(state);
        return points ? points : finish_waiting(state, workspace);
    }
    struct varlena *result = finish_cancelled(state, workspace);
    if (result)
        return result;
    state_mend(state, workspace);
    return finish_cancelled(state, workspace);
}
