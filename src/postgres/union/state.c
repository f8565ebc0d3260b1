#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "postgres/union/members.h"
#include "postgres/union/state.h"

enum { UNCOUNTED_WORK_MEMS = 32 };

/* However large they are, since PostGIS may have to see so few. */
enum { WAITING_ROWS = MANY_POLYGONS - 1 };

typedef struct Edgework {
    Canceller *canceller;
    size_t counted; /* the canceller's memory when it was last looked at */
    MemoryContextCallback release;
} Edgework;

/* Of all cancellers in this process. */
static size_t edgework_bytes;

/* The one that took the last rows, and how many bytes of them in a row. */
static Edgework *recent;
static size_t recent_bytes;

UnionState *state_create(MemoryContext context, bool is_pairwise) {
    UnionState *state = MemoryContextAlloc(context, sizeof *state);
    *state = (UnionState){.context = context, .is_pairwise = is_pairwise};
    return state;
}

Canceller *state_canceller(const UnionState *state) {
    return state->edgework ? state->edgework->canceller : NULL;
}

static void release_edgework(void *argument) {
    Edgework *edgework = argument;
    edgework_bytes -= edgework->counted;
    if (recent == edgework)
        recent = NULL;
    canceller_free(edgework->canceller);
    edgework->canceller = NULL;
    edgework->counted = 0;
}

void state_empty(UnionState *state) {
    if (state->edgework)
        release_edgework(state->edgework);
    state->edgework = NULL;
    state->waiting_bytes = state->waiting_rows = 0;
    for (Row *row; (row = state->first); pfree(row))
        state->first = row->next;
}

/* A hash aggregate spills by the size of its memory context, which knows nothing of malloc. Some hundred
 * groups are better kept than spilled. Beyond that, growth is made known by a block that is never touched. */
static void count_memory(UnionState *state) {
    Edgework *edgework = state->edgework;
    size_t size = canceller_memory(edgework->canceller),
           allowance = (size_t)work_mem * 1024 * UNCOUNTED_WORK_MEMS;
    if (size <= edgework->counted + WAITING_LIMIT)
        return;
    size_t growth = size - edgework->counted;
    if (edgework_bytes - edgework->counted > allowance)
        (void)MemoryContextAllocHuge(state->context, growth);
    edgework_bytes += growth;
    edgework->counted = size;
}

/* In a table that is stored by group, a hash aggregate is done with a group when the next one starts. Its
 * memory is then better used again, while it is mapped and cached. The streak of rows pays for the move. */
static void rest_previous(Edgework *edgework, size_t bytes) {
    if (recent != edgework) {
        if (recent && recent_bytes > Max(WAITING_LIMIT, canceller_memory(recent->canceller) / 4) &&
            canceller_rest(recent->canceller)) {
            size_t size = Min(recent->counted, canceller_memory(recent->canceller));
            edgework_bytes -= recent->counted - size;
            recent->counted = size;
        }
        recent = edgework;
        recent_bytes = 0;
    }
    recent_bytes += bytes;
}

static void append_row(UnionState *state, Row *row) {
    row->next = NULL;
    *(state->first ? &state->last->next : &state->first) = row;
    state->last = row;
}

/* The copy has a full length word, as PostGIS expects. */
static void keep_row(UnionState *state, RowKind kind, const struct varlena *value) {
    size_t size = VARSIZE_ANY_EXHDR(value);
    Row *row = MemoryContextAllocHuge(state->context, offsetof(Row, value) + VARHDRSZ + size);
    row->kind = kind;
    SET_VARSIZE(&row->value, VARHDRSZ + size);
    memcpy(VARDATA(&row->value), VARDATA_ANY(value), size);
    append_row(state, row);
}

/* Returns ROW_POLYGONS if the canceller has taken all of it, and else the kind of row to keep. */
static RowKind cancel_row(UnionState *state, Workspace *workspace, const Geometry *geometry) {
    Flaw flaw = workspace_cancel(workspace, state->edgework->canceller, geometry);
    return flaw == FLAW_RANGE                        ? ROW_OTHER
           : flaw == FLAW_FLAT && state->is_pairwise ? ROW_COLLAPSED
                                                     : ROW_POLYGONS;
}

static void start_cancelling(UnionState *state, Workspace *workspace) {
    Edgework *edgework = state->edgework = MemoryContextAllocZero(state->context, sizeof *edgework);
    edgework->canceller = union_require(canceller_create());
    edgework->release = (MemoryContextCallback){release_edgework, edgework};
    MemoryContextRegisterResetCallback(state->context, &edgework->release);
    rest_previous(edgework, state->waiting_bytes);
    state->waiting_bytes = state->waiting_rows = 0;
    Row *row = state->first;
    state->first = NULL;
    for (Row *next; row; row = next) {
        next = row->next;
        if (row->kind == ROW_POLYGONS) {
            const Geometry geometry = reopen_value(&row->value);
            row->kind = cancel_row(state, workspace, &geometry);
        }
        if (row->kind == ROW_POLYGONS)
            pfree(row);
        else
            append_row(state, row);
    }
}

/* By the stored box, which spares a look at each member of a long result. */
static bool may_lie_apart(const struct varlena *result, const struct varlena *value) {
    Geometry header, geometry;
    if (!geometry_open_header(&header, VARDATA(result), VARSIZE(result) - VARHDRSZ) ||
        !open_value(&geometry, value))
        return false;
    const Box box = geometry_box(&geometry);
    return !header.has_box || !BOXES_INTERSECT(header.box, box);
}

/* ST_MemUnion keeps one geometry, not a list. */
static void fold_rows(UnionState *state, Workspace *workspace, const struct varlena *value) {
    Row *row = state->first;
    struct varlena *folded =
        may_lie_apart(&row->value, value) ? members_join_apart(&row->value, value, false) : NULL;
    folded = folded ? folded : stock_union_pair(&workspace->stock, &row->value, value);
    state->first = NULL;
    if (folded)
        keep_row(state, ROW_OTHER, folded);
    pfree(row);
}

static void set_srid(UnionState *state, int32 srid) {
    if (state->has_srid)
        return;
    state->srid = srid;
    state->has_srid = true;
    /* ST_Union forgets the empty rows so far, but can take its SRID from a later one. */
    while (!state->is_pairwise && state->first && state->first->kind == ROW_EMPTY)
        state->first = state->first->next;
}

static RowKind classify(UnionState *state, const struct varlena *value, Geometry *geometry) {
    if (!open_value(geometry, value))
        return ROW_OTHER;
    if (geometry_is_empty(geometry))
        return ROW_EMPTY;
    set_srid(state, geometry->srid);
    return geometry->srid == state->srid && union_accepts(geometry) ? ROW_POLYGONS : ROW_OTHER;
}

void state_add(UnionState *state, Workspace *workspace, const struct varlena *value) {
    Geometry geometry;
    RowKind kind = classify(state, value, &geometry);
    if (kind == ROW_POLYGONS && !state->edgework) {
        if (state->waiting_bytes + VARSIZE_ANY(value) <= WAITING_LIMIT ||
            state->waiting_rows < WAITING_ROWS) {
            state->waiting_rows++;
            state->waiting_bytes += VARSIZE_ANY(value);
            keep_row(state, kind, value);
            return;
        }
        start_cancelling(state, workspace);
    }
    if (kind == ROW_POLYGONS) {
        rest_previous(state->edgework, VARSIZE_ANY(value));
        kind = cancel_row(state, workspace, &geometry);
        count_memory(state);
        if (kind == ROW_POLYGONS)
            return;
    }
    if (state->is_pairwise && kind != ROW_COLLAPSED && state->first && state->first == state->last &&
        state->first->kind == ROW_OTHER)
        fold_rows(state, workspace, value);
    else
        keep_row(state, kind, value);
}

void state_continue_from(UnionState *state, Workspace *workspace, const struct varlena *result) {
    /* What ST_Union makes of other rows depends on having them all at once. */
    if (!state->is_pairwise) {
        Geometry geometry;
        if (!state->edgework && !state->is_continued && state->waiting_rows < MANY_POLYGONS)
            return;
        if (!open_value(&geometry, result) || geometry_is_empty(&geometry) || geometry.srid != state->srid)
            return;
        for (const Row *row = state->first; row; row = row->next)
            if (row->kind == ROW_OTHER)
                return;
    }
    state_empty(state);
    state->is_continued = true;
    state_add(state, workspace, result);
}

static struct varlena *empty_polygon(int32 srid) {
    size_t header_size = geometry_header_size(false);
    struct varlena *value = union_new_value(header_size + 2 * sizeof(uint32));
    geometry_write_header((uint8 *)VARDATA(value), srid, NULL);
    memcpy(VARDATA(value) + header_size, (uint32[]){GEOMETRY_POLYGON, 0}, 2 * sizeof(uint32));
    return value;
}

static Canceller *prepare_for_edges(UnionState *state, Workspace *workspace, int32 srid) {
    set_srid(state, srid);
    if (srid != state->srid) /* PostGIS decides whether that is an error */
        keep_row(state, ROW_EMPTY, empty_polygon(srid));
    if (!state->edgework)
        start_cancelling(state, workspace);
    return state->edgework->canceller;
}

void state_add_edges(UnionState *state, Workspace *workspace, int32 srid, PartialSource *source) {
    Error error;
    if (!partial_read_edges(source, prepare_for_edges(state, workspace, srid), &error))
        union_raise(&error);
    count_memory(state);
}

void state_take(UnionState *state, Workspace *workspace, UnionState *other) {
    if (!other->edgework)
        elog(ERROR, "the state of a partial union was combined twice");
    recent = NULL; /* resting it would be a needless copy */
    Canceller *own = prepare_for_edges(state, workspace, other->srid), *given = other->edgework->canceller;
    /* The smaller one is copied. */
    if (canceller_memory(given) > canceller_memory(own)) {
        state->edgework->canceller = given;
        other->edgework->canceller = own;
    }
    if (!canceller_append(state->edgework->canceller, other->edgework->canceller))
        union_require(NULL);
    for (const Row *row = other->first; row; row = row->next)
        state_add(state, workspace, &row->value);
    state_empty(other);
}
