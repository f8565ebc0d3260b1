/* Pieces whose boxes meet, directly or through others, form a group. Groups are overlaid independently,
 * on threads, and their polygons sorted into one result. */
#include "geom/union/dissolve.h"

#include <stdlib.h>

#include "base/pipeline.h"
#include "geom/union/order.h"
#include "geom/union/pieces.h"

enum { TASK_POINTS = 8192 };

/* Consecutive members, which are whole groups. */
typedef struct {
    uint32_t first, end;
    size_t points;
} Share;

typedef struct {
    const PolygonEntry *entry;
    const uint8_t *shape;
} Finished;

struct Dissolver {
    Hands hands;
    Pieces pieces;
    Buffer groups;  /* of uint32_t, by piece: the first piece of its group */
    Buffer members; /* of uint32_t: the pieces, group after group */
    Buffer tasks;
    Buffer finished;
    const SortEntry *order; /* of the finished polygons */
    Buffer scratch[2];
    Hand room[];
};

Dissolver *dissolver_create(int threads, bool (*interrupted)(void)) {
    Dissolver *dissolver = calloc(1, sizeof *dissolver + threads * sizeof(Hand));
    if (!dissolver)
        return NULL;
    dissolver->hands = (Hands){dissolver->room, threads};
    for (int i = 0; i < threads; i++)
        dissolver->hands.each[i].overlay.interrupted = interrupted;
    return dissolver;
}

void dissolver_free(Dissolver *dissolver) {
    if (!dissolver)
        return;
    for (int i = 0; i < dissolver->hands.size; i++) {
        overlay_free(&dissolver->hands.each[i].overlay);
        buffer_free(&dissolver->hands.each[i].chains);
        polygons_free(&dissolver->hands.each[i].polygons);
    }
    pieces_free(&dissolver->pieces);
    Buffer *buffers[] = {&dissolver->groups,   &dissolver->members, &dissolver->tasks,
                         &dissolver->finished, dissolver->scratch,  dissolver->scratch + 1};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    free(dissolver);
}

static uint32_t group_of(uint32_t *groups, uint32_t piece) {
    while (groups[piece] != piece)
        piece = groups[piece] = groups[groups[piece]];
    return piece;
}

static bool join_groups(void *context, uint32_t i, uint32_t j) {
    uint32_t *groups = context, a = group_of(groups, i), b = group_of(groups, j);
    groups[MAX(a, b)] = MIN(a, b);
    return true;
}

static bool find_groups(Dissolver *dissolver, uint32_t count) {
    uint32_t *groups = buffer_reset(&dissolver->groups, count * sizeof(uint32_t));
    if (!groups)
        return false;
    for (uint32_t i = 0; i < count; i++)
        groups[i] = i;
    bool is_done = true;
    if (count > 1 &&
        !(pieces_pairs(&dissolver->pieces, dissolver->hands.each, join_groups, groups, &is_done) && is_done))
        return false;
    for (uint32_t i = 0; i < count; i++)
        groups[i] = groups[groups[i]];
    return true;
}

static bool list_members(Dissolver *dissolver, uint32_t count) {
    const uint32_t *groups = BUFFER_ITEMS(&dissolver->groups, uint32_t);
    uint32_t *members = buffer_reset(&dissolver->members, count * sizeof(uint32_t));
    uint32_t *next = buffer_reset(dissolver->scratch, (count + 1) * sizeof(uint32_t));
    if (!members || !next)
        return false;
    memset(next, 0, (count + 1) * sizeof *next);
    for (uint32_t i = 0; i < count; i++)
        next[groups[i] + 1]++;
    for (uint32_t i = 0; i < count; i++)
        next[i + 1] += next[i];
    for (uint32_t i = 0; i < count; i++)
        members[next[groups[i]]++] = i;
    return true;
}

static bool starts_group(const Dissolver *dissolver, uint32_t member) {
    uint32_t piece = BUFFER_ITEMS(&dissolver->members, uint32_t)[member];
    return BUFFER_ITEMS(&dissolver->groups, uint32_t)[piece] == piece;
}

static const Piece *piece_of(const Dissolver *dissolver, uint32_t member) {
    return BUFFER_ITEMS(&dissolver->pieces.list, Piece) + BUFFER_ITEMS(&dissolver->members, uint32_t)[member];
}

static int compare_largest_first(const void *left, const void *right) {
    size_t a = ((const Share *)left)->points, b = ((const Share *)right)->points;
    return (a < b) - (a > b);
}

static bool plan_tasks(Dissolver *dissolver, uint32_t count, size_t *points) {
    dissolver->tasks.size = *points = 0;
    for (Share task = {0}; task.first < count; task = (Share){task.end, task.end, 0}) {
        for (; task.end < count && (task.points < TASK_POINTS || !starts_group(dissolver, task.end));
             task.end++)
            task.points += piece_of(dissolver, task.end)->point_count;
        *points += task.points;
        if (!buffer_append(&dissolver->tasks, &task, sizeof task))
            return false;
    }
    if (BUFFER_COUNT(&dissolver->tasks, Share) > 1)
        qsort(dissolver->tasks.data, BUFFER_COUNT(&dissolver->tasks, Share), sizeof(Share),
              compare_largest_first);
    return true;
}

static bool dissolve_group(const Dissolver *dissolver, uint32_t first, uint32_t count, Hand *hand) {
    const Piece *piece = piece_of(dissolver, first);
    if (count == 1 && piece->is_one_ring && piece->chain_count == 1)
        return polygons_add_shell(&hand->polygons, *piece->chains);
    return pieces_overlay(&dissolver->pieces, BUFFER_ITEMS(&dissolver->members, uint32_t) + first, count,
                          hand) &&
           polygons_add_outline(&hand->polygons, &hand->overlay);
}

static bool run_task(void *context, int worker, size_t number, Error *error) {
    const Dissolver *dissolver = context;
    Hand *hand = dissolver->hands.each + worker;
    Share task = BUFFER_ITEMS(&dissolver->tasks, Share)[number];
    for (uint32_t first = task.first, end; first < task.end; first = end) {
        for (end = first + 1; end < task.end && !starts_group(dissolver, end);)
            end++;
        if (!dissolve_group(dissolver, first, end - first, hand))
            return overlay_fail(&hand->overlay, error);
    }
    return true;
}

static int compare_second_points(const void *context, uint32_t a, uint32_t b) {
    const Finished *finished = context;
    return xy_compare(finished[a].entry->start[1], finished[b].entry->start[1]);
}

static bool sort_polygons(Dissolver *dissolver) {
    Buffer *starts = dissolver->scratch;
    dissolver->finished.size = starts->size = 0;
    for (int hand = 0; hand < dissolver->hands.size; hand++) {
        const Polygons *polygons = &dissolver->hands.each[hand].polygons;
        for (size_t i = 0; i < BUFFER_COUNT(&polygons->entries, PolygonEntry); i++) {
            const PolygonEntry *entry = BUFFER_ITEMS(&polygons->entries, PolygonEntry) + i;
            Finished finished = {entry, polygons->shapes.data + entry->offset};
            if (!buffer_append(&dissolver->finished, &finished, sizeof finished) ||
                !buffer_append(starts, entry->start, sizeof(Xy)))
                return false;
        }
    }
    dissolver->order =
        order_from_west(BUFFER_ITEMS(starts, Xy), BUFFER_COUNT(starts, Xy),
                        &(TieBreak){compare_second_points, dissolver->finished.data}, dissolver->scratch + 1);
    return dissolver->order != NULL;
}

bool dissolver_run(Dissolver *dissolver, Canceller *canceller, Error *error) {
    for (int i = 0; i < dissolver->hands.size; i++)
        dissolver->hands.each[i].polygons.shapes.size = dissolver->hands.each[i].polygons.entries.size = 0;
    if (!pieces_collect(&dissolver->pieces, canceller, error) ||
        !pieces_thin(&dissolver->pieces, &dissolver->hands, error))
        return false;
    uint32_t count = (uint32_t)BUFFER_COUNT(&dissolver->pieces.list, Piece);
    size_t points;
    if (!find_groups(dissolver, count) || !list_members(dissolver, count) ||
        !plan_tasks(dissolver, count, &points))
        return overlay_fail(&dissolver->hands.each->overlay, error);
    if (!parallel_for(BUFFER_COUNT(&dissolver->tasks, Share), hands_for(&dissolver->hands, points), run_task,
                      dissolver, error))
        return false;
    pieces_clear(&dissolver->pieces);
    return sort_polygons(dissolver) || fail_memory(error);
}

static size_t polygon_count(const Dissolver *dissolver) {
    return BUFFER_COUNT(&dissolver->finished, Finished);
}

size_t dissolver_result_size(const Dissolver *dissolver) {
    size_t count = polygon_count(dissolver),
           size = geometry_header_size(count > 0) + (count == 1 ? 0 : 2 * sizeof(Count));
    for (int i = 0; i < dissolver->hands.size; i++)
        size += dissolver->hands.each[i].polygons.shapes.size;
    return size;
}

void dissolver_write_result(const Dissolver *dissolver, int32_t srid, uint8_t *bytes) {
    size_t count = polygon_count(dissolver);
    uint8_t *next = bytes + geometry_header_size(count > 0);
    if (count != 1) {
        uint32_t head[2] = {count ? GEOMETRY_MULTIPOLYGON : GEOMETRY_POLYGON, (uint32_t)count};
        next = mempcpy(next, head, sizeof head);
    }
    Box box = EMPTY_BOX;
    for (size_t i = 0; i < count; i++) {
        Finished polygon = BUFFER_ITEMS(&dissolver->finished, Finished)[dissolver->order[i].item];
        next = mempcpy(next, polygon.shape, polygon.entry->size);
    }
    for (int i = 0; i < dissolver->hands.size; i++)
        if (dissolver->hands.each[i].polygons.entries.size)
            box = box_merge(box, dissolver->hands.each[i].polygons.box);
    geometry_write_header(bytes, srid, count ? &box : NULL);
}
