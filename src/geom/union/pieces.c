#include "geom/union/pieces.h"

#include <stdlib.h>

void piece_release(Piece *piece) {
    if (piece->is_owner)
        free(piece->chains);
    *piece = (Piece){0};
}

void pieces_clear(Pieces *pieces) {
    for (size_t i = 0; i < pieces_count(pieces); i++)
        piece_release(pieces_list(pieces) + i);
    pieces->list.size = 0;
}

void pieces_free(Pieces *pieces) {
    pieces_clear(pieces);
    buffer_free(&pieces->list);
    buffer_free(&pieces->chains);
    buffer_free(&pieces->stretches);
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
            patch->label = pieces_count(pieces);
            pieces->has_joined |= patch->is_joined;
        }
        chain.weight = (int32_t)patch->label - 1;
        pieces_list(pieces)[chain.weight].chain_count++;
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
    for (size_t i = 0; i < pieces_count(pieces); i++) {
        Piece *piece = pieces_list(pieces) + i;
        piece->chains = next;
        next += piece->chain_count;
        piece->chain_count = 0;
    }
    for (size_t i = 0; i < BUFFER_COUNT(listed, Chain); i++) {
        Chain chain = BUFFER_ITEMS(listed, Chain)[i];
        Piece *piece = pieces_list(pieces) + chain.weight;
        piece->chains[piece->chain_count++] = (Chain){chain.points, chain.count, 1};
        piece->point_count += chain.count;
    }
    return true;
}

bool pieces_pairs(Pieces *pieces, Hand *hand, bool (*visit)(void *context, uint32_t i, uint32_t j),
                  void *context, bool *is_done) {
    Screen *screen = &hand->overlay.screen;
    if (!screen_build_boxes(screen, &pieces_list(pieces)->box, sizeof(Piece), pieces_count(pieces)))
        return false;
    *is_done = screen_pairs(screen, &(PairVisitor){visit, context, hand->overlay.interrupted});
    return true;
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

bool pieces_sort_by_key(Pieces *pieces, uint32_t key_count) {
    size_t count = pieces_count(pieces);
    const Piece *list = pieces_list(pieces);
    Piece *sorted = buffer_reset(pieces->scratch, count * sizeof(Piece));
    uint32_t *next = buffer_reset(pieces->scratch + 1, (key_count + 1) * sizeof *next);
    if (!sorted || !next)
        return false;
    memset(next, 0, (key_count + 1) * sizeof *next);
    for (size_t i = 0; i < count; i++)
        next[list[i].key + 1]++;
    counts_to_starts(next, key_count);
    for (size_t i = 0; i < count; i++)
        sorted[next[list[i].key]++] = list[i];
    Buffer old = pieces->list;
    pieces->list = pieces->scratch[0];
    pieces->scratch[0] = old;
    return true;
}

bool pieces_group(Pieces *pieces, Hand *hand) {
    uint32_t count = pieces_count(pieces);
    if (count < 2)
        return true;
    uint32_t *groups = buffer_reset(pieces->scratch, count * sizeof *groups);
    if (!groups)
        return false;
    for (uint32_t i = 0; i < count; i++)
        groups[i] = i;
    bool is_done;
    if (!pieces_pairs(pieces, hand, join_groups, groups, &is_done) || !is_done)
        return false;
    for (uint32_t i = 0; i < count; i++)
        pieces_list(pieces)[i].key = groups[i] = groups[groups[i]];
    return pieces_sort_by_key(pieces, count);
}

Stretch pieces_with_key(const Pieces *pieces, uint32_t first) {
    const Piece *list = pieces_list(pieces);
    Stretch stretch = {first, first, 0};
    while (stretch.end < pieces_count(pieces) && list[stretch.end].key == list[first].key)
        stretch.points += list[stretch.end++].point_count;
    return stretch;
}

bool pieces_overlay(const Pieces *pieces, Stretch stretch, Hand *hand) {
    hand->chains.size = 0;
    for (uint32_t i = stretch.first; i < stretch.end; i++) {
        const Piece *piece = pieces_list(pieces) + i;
        if (!buffer_append(&hand->chains, piece->chains, piece->chain_count * sizeof(Chain)))
            return false;
    }
    return overlay_gather(&hand->overlay, BUFFER_ITEMS(&hand->chains, Chain),
                          BUFFER_COUNT(&hand->chains, Chain)) &&
           overlay_run(&hand->overlay, INSIDE_POSITIVE);
}
