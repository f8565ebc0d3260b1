#include "geom/union/pieces.h"

#include <stdlib.h>

#include "base/pipeline.h"
#include "geom/union/order.h"

enum {
    PILE = 8,
    PILE_PAIRS = 22,     /* of the 28, those that meet when a piece has about a dozen neighbours */
    BEARABLE_PAIRS = 24, /* for each piece */
    SIZE_CLASSES = 1024,
};

static Piece *list_of(const Pieces *pieces) {
    return BUFFER_ITEMS(&pieces->list, Piece);
}

static size_t count_of(const Pieces *pieces) {
    return BUFFER_COUNT(&pieces->list, Piece);
}

static void release(Piece *piece) {
    if (piece->is_owner)
        free(piece->chains);
    *piece = (Piece){0};
}

void pieces_clear(Pieces *pieces) {
    for (size_t i = 0; i < count_of(pieces); i++)
        release(list_of(pieces) + i);
    pieces->list.size = 0;
}

void pieces_free(Pieces *pieces) {
    pieces_clear(pieces);
    buffer_free(&pieces->list);
    buffer_free(&pieces->chains);
    for (size_t i = 0; i < COUNT_OF(pieces->scratch); i++)
        buffer_free(pieces->scratch + i);
}

/* Makes a piece of each patch that has edges, and lists all chains, with the piece's number as weight. */
static bool list_chains(Pieces *pieces, Canceller *canceller, Buffer *chains) {
    Patch *patches = BUFFER_ITEMS(&canceller->patches, Patch);
    for (size_t i = 0; i < BUFFER_COUNT(&canceller->patches, Patch); i++)
        patches[i].label = 0;
    chains->size = 0;
    pieces->has_joined = false;
    Chain chain;
    for (uint32_t position = 0; edges_next_chain(&canceller->edges, &position, &chain);) {
        Patch *patch = patches + canceller_patch_of(canceller, chain);
        if (!patch->label) {
            if (!buffer_append(
                    &pieces->list,
                    &(Piece){.box = patch->box, .is_one_ring = patch->is_one_ring && !patch->is_joined},
                    sizeof(Piece)))
                return false;
            patch->label = count_of(pieces);
            pieces->has_joined |= patch->is_joined;
        }
        chain.weight = (int32_t)patch->label - 1;
        list_of(pieces)[chain.weight].chain_count++;
        if (!buffer_append(chains, &chain, sizeof chain))
            return false;
    }
    return true;
}

bool pieces_collect(Pieces *pieces, Canceller *canceller, Error *error) {
    pieces_clear(pieces);
    Buffer *listed = pieces->scratch;
    Chain *next;
    if (!list_chains(pieces, canceller, listed) || !(next = buffer_reset(&pieces->chains, listed->size)))
        return fail_memory(error);
    for (size_t i = 0; i < count_of(pieces); i++) {
        Piece *piece = list_of(pieces) + i;
        piece->chains = next;
        next += piece->chain_count;
        piece->chain_count = 0;
    }
    for (size_t i = 0; i < BUFFER_COUNT(listed, Chain); i++) {
        Chain chain = BUFFER_ITEMS(listed, Chain)[i];
        Piece *piece = list_of(pieces) + chain.weight;
        piece->chains[piece->chain_count++] = (Chain){chain.points, chain.count, 1};
        piece->point_count += chain.count;
    }
    return true;
}

bool pieces_pairs(Pieces *pieces, Hand *hand, bool (*visit)(void *context, uint32_t i, uint32_t j),
                  void *context, bool *is_done) {
    Screen *screen = &hand->overlay.screen;
    if (!screen_build_boxes(screen, &list_of(pieces)->box, sizeof(Piece), (uint32_t)count_of(pieces)))
        return false;
    *is_done = screen_pairs(screen, &(PairVisitor){visit, context, hand->overlay.interrupted});
    return true;
}

bool pieces_overlay(const Pieces *pieces, const uint32_t *which, size_t count, Hand *hand) {
    hand->chains.size = 0;
    for (size_t i = 0; i < count; i++) {
        const Piece *piece = list_of(pieces) + which[i];
        if (!buffer_append(&hand->chains, piece->chains, piece->chain_count * sizeof(Chain)))
            return false;
    }
    return overlay_gather(&hand->overlay, BUFFER_ITEMS(&hand->chains, Chain),
                          BUFFER_COUNT(&hand->chains, Chain)) &&
           overlay_run(&hand->overlay, INSIDE_POSITIVE);
}

/* Pieces of one class differ in size by less than a factor of 8. */
static unsigned size_class(const Piece *piece) {
    double size = MAX(piece->box.max_x - piece->box.min_x, piece->box.max_y - piece->box.min_y);
    uint64_t bits;
    memcpy(&bits, &size, sizeof bits);
    return (unsigned)(bits >> 52 & 0x7ff) / 3;
}

/* By content, so that piles do not depend on the order of the input. */
static int compare_pieces(const void *context, uint32_t a, uint32_t b) {
    const Piece *p = (const Piece *)context + a, *q = (const Piece *)context + b;
    if (p->chains->count != q->chains->count)
        return p->chains->count < q->chains->count ? -1 : 1;
    for (uint32_t i = 0; i < p->chains->count; i++)
        if (!xy_equal(p->chains->points[i], q->chains->points[i]))
            return xy_compare(p->chains->points[i], q->chains->points[i]);
    return 0;
}

/* By size class, and within it along the curve: small pieces between large ones would hide their pile. */
static bool sort_pieces(Pieces *pieces) {
    size_t count = count_of(pieces), next[SIZE_CLASSES + 1] = {0};
    Piece *list = list_of(pieces), *by_class = buffer_reset(pieces->scratch, count * sizeof(Piece));
    Xy *middles = buffer_reset(pieces->scratch + 1, count * sizeof(Xy));
    /* With room made now, sorting cannot fail while the list is half written. */
    if (!by_class || !middles || !buffer_reset(pieces->scratch + 2, count * ORDER_BYTES))
        return false;
    for (size_t i = 0; i < count; i++)
        next[size_class(list + i) + 1]++;
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        next[i + 1] += next[i];
    for (size_t i = 0; i < count; i++) {
        size_t place = next[size_class(list + i)]++;
        by_class[place] = list[i];
        middles[place] = (Xy){list[i].box.min_x + list[i].box.max_x, list[i].box.min_y + list[i].box.max_y};
    }
    for (size_t first = 0, end; first < count; first = end) {
        end = next[size_class(by_class + first)];
        const SortEntry *order = order_along_curve(
            middles + first, end - first, &(TieBreak){compare_pieces, by_class + first}, pieces->scratch + 2);
        for (size_t i = first; i < end; i++)
            list[i] = by_class[first + order[i - first].item];
    }
    return true;
}

static bool is_pile(const Piece *pieces) {
    int pairs = 0;
    for (int i = 1; i < PILE; i++)
        for (int j = 0; j < i; j++)
            pairs += BOXES_INTERSECT(pieces[i].box, pieces[j].box);
    return pairs >= PILE_PAIRS;
}

static bool piece_from_outline(Piece *piece, const Overlay *overlay) {
    const Ring *rings = BUFFER_ITEMS(&overlay->rings, Ring);
    uint32_t ring_count = (uint32_t)BUFFER_COUNT(&overlay->rings, Ring), point_count = overlay->outline.count;
    if (ring_count == 0)
        return true;
    Chain *chains = malloc(ring_count * sizeof(Chain) + point_count * sizeof(Xy));
    if (!chains)
        return false;
    Xy *points = memcpy(chains + ring_count, overlay->outline.points, point_count * sizeof(Xy));
    for (uint32_t i = 0; i < ring_count; i++)
        chains[i] = (Chain){points + rings[i].first, rings[i].count, 1};
    Box box = vertices_box((Vertices){(const Ordinate *)points, point_count, 2});
    *piece = (Piece){box, chains, ring_count, point_count, ring_count == 1, true};
    return true;
}

typedef struct {
    Pieces *pieces;
    Hands *hands;
    const uint32_t *piles; /* each one's first piece */
    size_t count, per_task;
} Thinning;

static bool flatten_piles(void *context, int worker, size_t task, Error *error) {
    const Thinning *thinning = context;
    Hand *hand = thinning->hands->each + worker;
    for (size_t pile = task * thinning->per_task;
         pile < MIN(thinning->count, (task + 1) * thinning->per_task); pile++) {
        uint32_t which[PILE];
        for (uint32_t i = 0; i < PILE; i++)
            which[i] = thinning->piles[pile] + i;
        if (!pieces_overlay(thinning->pieces, which, PILE, hand))
            return overlay_fail(&hand->overlay, error);
        for (uint32_t i = 0; i < PILE; i++)
            release(list_of(thinning->pieces) + which[i]);
        if (!piece_from_outline(list_of(thinning->pieces) + which[0], &hand->overlay))
            return fail_memory(error);
    }
    return true;
}

static void drop_released(Pieces *pieces) {
    size_t kept = 0;
    for (size_t i = 0; i < count_of(pieces); i++)
        if (list_of(pieces)[i].chains)
            list_of(pieces)[kept++] = list_of(pieces)[i];
    pieces->list.size = kept * sizeof(Piece);
}

/* Lists the first piece of each pile, and adds up their points. */
static bool find_piles(const Pieces *pieces, Buffer *piles, size_t *points) {
    piles->size = *points = 0;
    for (uint32_t first = 0; first + PILE <= count_of(pieces); first += PILE) {
        if (!is_pile(list_of(pieces) + first))
            continue;
        if (!buffer_append(piles, &first, sizeof first))
            return false;
        for (uint32_t i = first; i < first + PILE; i++)
            *points += list_of(pieces)[i].point_count;
    }
    return true;
}

static bool spend_pair(void *budget, uint32_t i, uint32_t j) {
    (void)i, (void)j;
    return (*(size_t *)budget)-- > 0;
}

bool pieces_thin(Pieces *pieces, Hands *hands, Error *error) {
    Buffer *piles = pieces->scratch + 3;
    if (count_of(pieces) >= PILE && !sort_pieces(pieces))
        return fail_memory(error);
    /* Flattening rounds crossings, so piles that depend on the order of rows would make the last bits of the
     * result depend on it too. That is worth avoiding while the overlay can bear it. */
    size_t budget = count_of(pieces) * BEARABLE_PAIRS;
    bool is_bearable = false;
    if (pieces->has_joined && count_of(pieces) >= PILE &&
        !pieces_pairs(pieces, hands->each, spend_pair, &budget, &is_bearable))
        return fail_memory(error);
    if (is_bearable)
        return true;
    for (size_t points;; drop_released(pieces)) {
        if (!find_piles(pieces, piles, &points))
            return fail_memory(error);
        size_t count = BUFFER_COUNT(piles, uint32_t);
        if (count == 0)
            return true;
        Thinning thinning = {pieces, hands, BUFFER_ITEMS(piles, uint32_t), count, 1 + count * 4096 / points};
        if (!parallel_for((count + thinning.per_task - 1) / thinning.per_task, hands_for(hands, points),
                          flatten_piles, &thinning, error))
            return false;
    }
}
