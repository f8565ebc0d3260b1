#include "cuda/feature_set.h"

#include "osm/window.h"

namespace gpu {
namespace {

/* A thread takes a piece of a part, since one ring can have millions of vertices. */
const Contact *find_contacts(Work &work, const Part *parts, uint32_t count, const Window window) {
    enum : uint32_t { SEGMENTS_PER_PIECE = 64 };
    Contact *contacts = work.take<Contact>(count);
    const Scope scope(work.scratch);
    const Ranges pieces = ranges_of(work, count, [=] DEVICE(uint32_t part) {
        return (parts[part].count + SEGMENTS_PER_PIECE - 1) / SEGMENTS_PER_PIECE;
    });
    /* The lowest bit says that a piece meets the window, and the rest counts those that surround it. */
    uint32_t *tallies = work.take_filled<uint32_t>(count, 0);
    for_each(work, pieces.total, [=] DEVICE(uint32_t piece) {
        const uint32_t number = pieces.owner(piece),
                       first = (piece - pieces.starts[number]) * SEGMENTS_PER_PIECE;
        const Part part = parts[number];
        const Contact contact = path_contact(part.kind, part.vertices + first,
                                             MIN(SEGMENTS_PER_PIECE + 1, part.count - first), window);
        if (contact == CONTACT_MEETS)
            atomic_or(tallies + number, 1);
        else if (contact == CONTACT_SURROUNDS)
            atomic_add(tallies + number, 2);
    });
    for_each(work, count, [=] DEVICE(uint32_t part) {
        contacts[part] = tallies[part] & 1   ? CONTACT_MEETS
                         : tallies[part] & 2 ? CONTACT_SURROUNDS
                                             : CONTACT_NONE;
    });
    return contacts;
}

} // namespace

Features keep_features(Work &work, const Features all, const bool *are_kept) {
    const Ranges kept = ranges_of(work, all.parts.count,
                                  [=] DEVICE(uint32_t i) { return are_kept[i] ? all.parts.size(i) : 0; });
    Part *parts = work.take<Part>(kept.total);
    for_each(work, kept.total, [=] DEVICE(uint32_t part) {
        const uint32_t i = kept.owner(part);
        parts[part] = all.part_list[all.parts.starts[i] + part - kept.starts[i]];
    });
    return {all.element, all.ids, all.tags, all.problems, kept, parts};
}

Features keep_in_bbox(Work &work, const Features all, const double bbox[4]) {
    bool *are_kept = work.take_filled<bool>(all.parts.count, false);
    Window windows[2];
    for (int window = windows_of_bbox(bbox, windows); window--;) {
        const Scope scope(work.scratch);
        const Contact *contacts = find_contacts(work, all.part_list, all.parts.total, windows[window]);
        for_each(work, all.parts.count, [=] DEVICE(uint32_t i) {
            Contact contact = CONTACT_NONE;
            for (uint32_t part = all.parts.starts[i]; part < all.parts.starts[i + 1]; part++)
                contact = contact_after(contact, all.part_list[part].kind, contacts[part]);
            are_kept[i] |= contact != CONTACT_NONE;
        });
    }
    /* The other problems are reported wherever their objects lie. */
    for_each(work, all.parts.count, [=] DEVICE(uint32_t i) {
        if (!are_kept[i])
            all.problems[i] &= ~(1 << SELION_MISSING_NODES);
    });
    return keep_features(work, all, are_kept);
}

} // namespace gpu
