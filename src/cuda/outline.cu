/* A protobuf message can only be walked from its start, so this is the one serial step of decoding a block.
 */
#include "cuda/outline.h"

namespace gpu {
namespace {

template <bool LISTS> struct BlockWalk {
    const Outline &outline;
    uint32_t block;
    Tally next;
    Grid grid;

    DEVICE bool walk_strings(ByteRange table) {
        for (WireField field; bytes_left(table);) {
            if (!wire_field(&table, &field) || (field.number == TABLE_STRING && field.type != WIRE_LENGTH))
                return false;
            if (LISTS && field.number == TABLE_STRING)
                outline.strings[next.strings] = {field.bytes.at, saturated(bytes_size(field.bytes)), 0, 0, 0};
            next.strings += field.number == TABLE_STRING;
        }
        return true;
    }
    template <Element KIND> DEVICE void add(const WireField &field) {
        if (LISTS)
            outline.entries[KIND][next.elements[KIND]] = {saturated(field.bytes.at - outline.raw),
                                                          saturated(bytes_size(field.bytes)), block,
                                                          field.number == GROUP_DENSE};
        next.elements[KIND]++;
        next.bytes[KIND] += saturated(bytes_size(field.bytes));
    }
    DEVICE bool walk_group(ByteRange group) {
        for (WireField field; bytes_left(group);) {
            if (!wire_field(&group, &field) || (field.number <= GROUP_RELATION && field.type != WIRE_LENGTH))
                return false;
            if (field.number == GROUP_WAY)
                add<ELEMENT_WAY>(field);
            else if (field.number == GROUP_RELATION)
                add<ELEMENT_RELATION>(field);
            else if (field.number <= GROUP_DENSE)
                add<ELEMENT_NODE>(field);
        }
        return true;
    }
    DEVICE bool walk() {
        const uint8_t *start = outline.raw + outline.blocks[block].raw_start;
        ByteRange in = {start, start + outline.blocks[block].raw_size};
        for (WireField field; bytes_left(in);) {
            if (!wire_field(&in, &field) || (field.number <= BLOCK_GROUP && field.type != WIRE_LENGTH) ||
                (field.number == BLOCK_STRINGS && !walk_strings(field.bytes)) ||
                (field.number == BLOCK_GROUP && !walk_group(field.bytes)))
                return false;
            grid_take_field(&grid, &field);
        }
        return grid.granularity > 0;
    }
};

} // namespace

void count_blocks(Stream stream, const Outline &chunk, Alarm alarm) {
    const Outline outline = chunk;
    for_each_alone(stream, outline.block_count, [=] DEVICE(uint32_t block) {
        BlockWalk<false> walk = {outline, block, {}, default_grid()};
        if (!walk.walk())
            alarm.raise(DAMAGED);
        outline.blocks[block].count = walk.next;
        outline.blocks[block].grid = walk.grid;
    });
}

void list_blocks(Stream stream, const Outline &chunk, uint32_t string_count, const Profile *profile) {
    const Outline outline = chunk;
    for_each_alone(stream, outline.block_count, [=] DEVICE(uint32_t block) {
        BlockWalk<true>{outline, block, outline.blocks[block].first, default_grid()}.walk();
    });
    for_each(stream, string_count, [=] DEVICE(uint32_t i) {
        String string = outline.strings[i];
        judge_text(&string);
        judge_key(profile, &string);
        outline.strings[i] = string;
    });
}

void move_strings(Stream stream, const Outline &chunk, uint32_t string_count, uintptr_t old_raw) {
    const Outline outline = chunk;
    for_each(stream, string_count, [=] DEVICE(uint32_t i) {
        outline.strings[i].data =
            outline.raw + (reinterpret_cast<uintptr_t>(outline.strings[i].data) - old_raw);
    });
}

} // namespace gpu
