#include "postgres.h"

#include "postgres/operand.h"

static void check_value(bool is_sound) {
    if (UNLIKELY(!is_sound))
        ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("a stored geometry value is malformed"));
}

void operand_read_header(const Operand *operand, Geometry *geometry) {
    check_value(geometry_open_header(geometry, operand->shape.bytes, operand->size));
}

void operand_read(const Operand *operand, Geometry *geometry) {
    check_value(geometry_open(geometry, operand->shape.bytes, operand->size));
}

void operand_open_box(Operand *operand, Datum datum) {
    struct varlena *value = (struct varlena *)DatumGetPointer(datum);
    if (VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value))
        value = pg_detoast_datum_slice(value, 0, GEOMETRY_HEADER_MAX);
    operand_attach(operand, value, NULL);
    if (operand_is_point(operand))
        return;
    Geometry geometry;
    operand_read_header(operand, &geometry);
    if (geometry.has_box)
        operand->size = Min(operand->size, GEOMETRY_HEADER_MAX);
    else
        operand_open(operand, datum);
}

void operand_build_outline(Operand *operand) {
    Geometry geometry;
    operand_read(operand, &geometry);
    uint32 runs = outline_count_runs(&geometry);
    size_t size = outline_size(runs);
    if (size > operand->room_size) {
        if (operand->room)
            pfree(operand->room);
        operand->room = NULL;
        operand->room_size = 0;
        operand->room = MemoryContextAllocHuge(operand->context, 2 * size);
        operand->room_size = 2 * size;
    }
    outline_build(operand->room, runs, &geometry, operand->shape.bytes);
    operand->shape.outline = operand->room;
    operand->is_prepared = true;
}

static BoxKind widen_nans(FloatBox *box) {
    bool has_x = box->min_x <= box->max_x, has_y = box->min_y <= box->max_y;
    if (LIKELY(has_x && has_y))
        return BOX_EXACT;
    *box = (FloatBox){has_x ? box->min_x : -INFINITY, has_y ? box->min_y : -INFINITY,
                      has_x ? box->max_x : INFINITY, has_y ? box->max_y : INFINITY};
    return BOX_WIDENED;
}

BoxKind operand_box(const Operand *operand, FloatBox *box) {
    if (operand_is_point(operand)) {
        *box = box_round_outward(box_of_segment(operand->shape.point, operand->shape.point));
        return BOX_EXACT;
    }
    Geometry geometry;
    operand_read_header(operand, &geometry);
    if (LIKELY(geometry.has_box)) {
        *box = geometry.box;
        return widen_nans(box);
    }
    operand_read(operand, &geometry);
    if (geometry_is_empty(&geometry))
        return BOX_NONE;
    Box exact = geometry_box(&geometry);
    /* Tables that mark a missing position with NaN must not compare it with every row. It matches nothing. */
    if (geometry.type == GEOMETRY_POINT && exact.min_x > exact.max_x)
        return BOX_NONE;
    *box = box_round_outward(exact);
    if (!geometry_is_only(&geometry, SIMPLE_TYPES))
        *box = (FloatBox){NAN, NAN, NAN, NAN};
    /* PostGIS leaves out the box of one or two vertices. For more, its rules for holes and NaN come in. */
    bool is_plain = geometry.vertex_count == 1 ||
                    (geometry.vertex_count == 2 && exact.min_x < exact.max_x && exact.min_y < exact.max_y);
    return widen_nans(box) == BOX_EXACT && is_plain ? BOX_EXACT : BOX_WIDENED;
}
