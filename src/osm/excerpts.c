/* A request is its pieces, each a Piece and then ids as a packed list of deltas, and an empty Piece.
 * An answer is the Answer before it and then locations. So an excerpt takes the same memory for any number of
 * windows. */
#include "base/varint.h"
#include "osm/id_sort.h"
#include "osm/pass.h"

/* A blob with more references gets several excerpts, to bound the memory of one. */
enum { MOST_REQUESTED = 96 << 10, MOST_WINDOWS = 256 };

typedef struct {
    uint32_t window, size;
} Piece;

typedef struct {
    StoreRef ref;
    uint64_t count;
} Answer;

typedef struct {
    size_t end_element;
    StoreRef request;
    size_t request_size;
    Piece next; /* the first that has no answer */
    size_t next_at;
    Answer last;
} Excerpt;

static size_t window_count(const Index *index) {
    return index->windows.starts.size ? BUFFER_COUNT(&index->windows.starts, size_t) - 1 : 0;
}

static size_t window_start(const Index *index, size_t window) {
    return BUFFER_ITEMS(&index->windows.starts, size_t)[window];
}

void excerpts_free(Index *index) {
    for (size_t blob = 0; index->blobs && blob < index->file->blob_count; blob++)
        buffer_free(&index->blobs[blob].excerpts);
    buffer_free(&index->windows.starts);
    buffer_free(&index->windows.room);
    id_map_free(&index->windows.loaded);
}

void excerpt_cache_free(ExcerptCache *cache) {
    id_map_free(&cache->map);
    buffer_free(&cache->room);
    buffer_free(&cache->ids);
    buffer_free(&cache->values);
    buffer_free(&cache->bytes);
}

/* Requests */

static bool begin_requests(Index *index, Error *error) {
    const uint64_t spilled = store_spilled_size(&index->node_store);
    const size_t memory = MAX(index->budget.limit - index->budget.used, spilled / MOST_WINDOWS + 1);
    excerpts_free(index);
    for (size_t page = 0; spilled; page = id_map_part_end(&index->nodes, page, memory)) {
        if (!buffer_append(&index->windows.starts, &page, sizeof page))
            return fail_memory(error);
        if (page == id_map_page_count(&index->nodes))
            break;
    }
    return true;
}

/* Returns where the pieces end. */
static uint8_t *write_pieces(const Index *index, const int64_t *ids, const int64_t *end, uint8_t *out) {
    for (uint32_t window = 0; ids < end; window++) {
        const int64_t highest = window + 1 < window_count(index)
                                    ? id_map_first_ids(&index->nodes)[window_start(index, window + 1)] - 1
                                    : INT64_MAX;
        uint8_t *deltas = out + sizeof(Piece), *at = deltas;
        for (uint64_t previous = 0; ids < end && *ids <= highest; previous = (uint64_t)*ids++)
            at = put_varint(at, zigzag((uint64_t)*ids - previous));
        if (at == deltas)
            continue;
        memcpy(out, &(Piece){window, (uint32_t)(at - deltas)}, sizeof(Piece));
        out = at;
    }
    return mempcpy(out, &(Piece){0}, sizeof(Piece));
}

static bool store_request(Worker *worker, size_t blob, size_t end_element, Error *error) {
    Index *index = worker->index;
    ExcerptCache *cache = &worker->excerpt;
    if (!sort_distinct_ids(&cache->ids, &cache->values))
        return fail_memory(error);
    const size_t count = BUFFER_COUNT(&cache->ids, int64_t);
    uint8_t *bytes =
        buffer_reset(&cache->bytes, count * LONGEST_VARINT + (window_count(index) + 1) * sizeof(Piece));
    if (!bytes)
        return fail_memory(error);
    const int64_t *ids = buffer_reset(&cache->ids, 0);
    if (!ids)
        return fail_memory(error);
    Excerpt excerpt = {.end_element = end_element,
                       .request_size = (size_t)(write_pieces(index, ids, ids + count, bytes) - bytes)};
    memcpy(&excerpt.next, bytes, sizeof(Piece));
    return store_put(&index->store, &(struct iovec){bytes, excerpt.request_size}, 1, SHARE_NONE,
                     &excerpt.request, error) &&
           (buffer_append(&index->blobs[blob].excerpts, &excerpt, sizeof excerpt) || fail_memory(error));
}

bool worker_request(Worker *worker, size_t blob, const Buffer *ids, size_t end_element, Error *error) {
    if (!buffer_append(&worker->excerpt.ids, ids->data, ids->size))
        return fail_memory(error);
    return BUFFER_COUNT(&worker->excerpt.ids, int64_t) < MOST_REQUESTED ||
           store_request(worker, blob, end_element, error);
}

static size_t run_count_if_spilled(const Index *index) {
    return window_count(index) ? BUFFER_COUNT(&index->blob_runs, Slice) : 0;
}

static bool for_each_blob(Worker *worker, size_t task, bool (*visit)(Worker *, size_t, Error *),
                          Error *error) {
    const Slice run = BUFFER_ITEMS(&worker->index->blob_runs, Slice)[task];
    for (size_t blob = run.blob; blob < run.blob + run.count; blob++) {
        const BlobFacts *facts = &worker->index->blobs[blob];
        if ((facts->has_ways || facts->has_relations) && !visit(worker, blob, error))
            return false;
    }
    return true;
}

static bool request_for_blob(Worker *worker, size_t blob, Error *error) {
    worker->excerpt.ids.size = 0;
    return worker_load_blob(worker, blob, error) && request_way_nodes(worker, blob, error) &&
           request_relation_nodes(worker, blob, error) && store_request(worker, blob, SIZE_MAX, error) &&
           worker_save_places(worker, blob, error);
}

static bool run_requests(Worker *worker, size_t task, Error *error) {
    return for_each_blob(worker, task, request_for_blob, error);
}

/* Answers. A window's pages are gone once it is loaded, so a pass that was abandoned goes on where it
 * stopped. */

static bool has_open_window(const Index *index) {
    return index->windows.answered < window_count(index);
}

static bool load_window(Index *index, Error *error) {
    NodeWindows *windows = &index->windows;
    if (!has_open_window(index) || windows->is_loaded)
        return true;
    const size_t end = window_start(index, windows->answered + 1);
    if (!id_map_load_part(&windows->loaded, &windows->room, &index->nodes, &index->node_store,
                          window_start(index, windows->answered), end, error))
        return false;
    store_trim(&index->node_store, BUFFER_ITEMS(&index->nodes.pages, StoreRef) + end,
               id_map_page_count(&index->nodes) - end);
    return windows->is_loaded = true;
}

static bool answer(Worker *worker, Excerpt *excerpt, Error *error) {
    Index *index = worker->index;
    ExcerptCache *cache = &worker->excerpt;
    const size_t at = excerpt->next_at + sizeof(Piece), size = excerpt->next.size;
    const uint8_t *deltas =
        store_view(&index->store, excerpt->request + at, size + sizeof(Piece), &cache->bytes, error);
    cache->ids.size = 0;
    if (!deltas || !decode_deltas(worker->simd, (ByteRange){deltas, deltas + size}, &cache->ids, error))
        return false;
    Answer made = {.count = BUFFER_COUNT(&cache->ids, int64_t)};
    IdValue *found = buffer_reset(&cache->values, made.count * sizeof *found);
    if (!found)
        return fail_memory(error);
    if (!id_search_start(&worker->search, &index->windows.loaded, worker->simd,
                         BUFFER_ITEMS(&cache->ids, int64_t), made.count, error))
        return false;
    id_search_take(&worker->search, 0, made.count, found);
    const struct iovec parts[] = {{&excerpt->last, sizeof(Answer)}, {found, cache->values.size}};
    if (!store_put(&index->store, parts, COUNT_OF(parts), SHARE_NONE, &made.ref, error))
        return false;
    excerpt->last = made;
    excerpt->next_at = at + size;
    memcpy(&excerpt->next, deltas + size, sizeof(Piece));
    return true;
}

static bool answer_blob(Worker *worker, size_t blob, Error *error) {
    const Buffer *excerpts = &worker->index->blobs[blob].excerpts;
    for (size_t i = 0; i < BUFFER_COUNT(excerpts, Excerpt); i++) {
        Excerpt *excerpt = BUFFER_ITEMS(excerpts, Excerpt) + i;
        if (excerpt->next.size && excerpt->next.window == worker->index->windows.answered &&
            !answer(worker, excerpt, error))
            return false;
    }
    return true;
}

static bool run_answers(Worker *worker, size_t task, Error *error) {
    return for_each_blob(worker, task, answer_blob, error);
}

static bool close_window(Index *index, Error *error) {
    NodeWindows *windows = &index->windows;
    (void)error;
    windows->answered += windows->is_loaded;
    windows->is_loaded = false;
    if (window_count(index) && !has_open_window(index)) {
        id_map_free(&windows->loaded);
        buffer_free(&windows->room);
        id_map_free(&index->nodes);
        store_clear(&index->node_store);
    }
    return true;
}

/* Using them */

static bool read_request(Worker *worker, const Excerpt *excerpt, Error *error) {
    ExcerptCache *cache = &worker->excerpt;
    const uint8_t *at =
        store_view(&worker->index->store, excerpt->request, excerpt->request_size, &cache->bytes, error);
    cache->ids.size = 0;
    for (Piece piece; at; at += piece.size) {
        memcpy(&piece, at, sizeof piece);
        at += sizeof piece;
        if (!piece.size)
            return true;
        if (!decode_deltas(worker->simd, (ByteRange){at, at + piece.size}, &cache->ids, error))
            break;
    }
    return false;
}

/* The answers are read from the last to the first, and each one's link lands where the one before it will
 * end. */
static bool load_excerpt(Worker *worker, const Excerpt *excerpt, Error *error) {
    ExcerptCache *cache = &worker->excerpt;
    if (!read_request(worker, excerpt, error))
        return false;
    const size_t count = BUFFER_COUNT(&cache->ids, int64_t);
    uint8_t *at = buffer_reset(&cache->values, sizeof(Answer) + count * sizeof(IdValue));
    if (!at)
        return fail_memory(error);
    at += count * sizeof(IdValue);
    for (Answer next = excerpt->last; next.count; memcpy(&next, at, sizeof next)) {
        at -= next.count * sizeof(IdValue);
        if (!store_read_spilled(&worker->index->store, next.ref, sizeof next + next.count * sizeof(IdValue),
                                at, error))
            return false;
    }
    return id_map_make(&cache->map, &cache->room, BUFFER_ITEMS(&cache->ids, int64_t),
                       (IdValue *)(at + sizeof(Answer)), count, error);
}

const IdMap *worker_node_map(Worker *worker, size_t blob, size_t element, size_t *end_element, Error *error) {
    const Index *index = worker->index;
    if (!window_count(index))
        return &index->nodes;
    const Excerpt *excerpt = BUFFER_ITEMS(&index->blobs[blob].excerpts, Excerpt);
    while (excerpt->end_element <= element)
        excerpt++;
    *end_element = MIN(*end_element, excerpt->end_element);
    if (worker->excerpt.excerpt != excerpt)
        worker->excerpt.excerpt = load_excerpt(worker, excerpt, error) ? excerpt : NULL;
    return worker->excerpt.excerpt ? &worker->excerpt.map : NULL;
}

const Pass request_pass = {.begin = begin_requests, .task_count = run_count_if_spilled, .run = run_requests};
const Pass answer_pass = {.begin = load_window,
                          .task_count = run_count_if_spilled,
                          .run = run_answers,
                          .end = close_window,
                          .repeats = has_open_window};
