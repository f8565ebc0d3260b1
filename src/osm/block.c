#include "osm/block.h"

enum { TABLE_STRING = 1 };

static bool list_elements(Block *block, ByteRange group, Error *error) {
    for (WireField field; bytes_left(group);) {
        if (!wire_field(&group, &field) || (field.number <= GROUP_RELATION && field.type != WIRE_LENGTH))
            return fail_malformed(error, "a group of elements");
        bool ok = true;
        if (field.number == GROUP_WAY || field.number == GROUP_RELATION) {
            ok = buffer_append(field.number == GROUP_WAY ? &block->ways : &block->relations, &field.bytes,
                               sizeof(ByteRange));
        } else if (field.number == GROUP_NODE || field.number == GROUP_DENSE) {
            const NodeGroup nodes = {field.bytes, field.number == GROUP_DENSE};
            ok = buffer_append(&block->nodes, &nodes, sizeof nodes);
        }
        if (!ok)
            return fail_memory(error);
    }
    return true;
}

bool block_open(Block *block, ByteRange raw, Error *error) {
    block->raw = raw;
    block->grid = (Grid){.granularity = 100};
    block->date_granularity = 1000;
    block->nodes.size = block->ways.size = block->relations.size = block->strings.size = 0;
    for (WireField field; bytes_left(raw);) {
        if (!wire_field(&raw, &field) || (field.number <= BLOCK_GROUP && field.type != WIRE_LENGTH))
            return fail_malformed(error, "the block");
        if (field.number == BLOCK_GROUP && !list_elements(block, field.bytes, error))
            return false;
        if (field.number == BLOCK_GRANULARITY)
            block->grid.granularity = (int32_t)field.value;
        else if (field.number == BLOCK_DATE_GRANULARITY)
            block->date_granularity = (int32_t)field.value;
        else if (field.number == BLOCK_LATITUDE_OFFSET)
            block->grid.latitude_offset = (int64_t)field.value;
        else if (field.number == BLOCK_LONGITUDE_OFFSET)
            block->grid.longitude_offset = (int64_t)field.value;
    }
    return block->grid.granularity > 0 || fail(error, EBADMSG, "the block's granularity is not positive");
}

static bool list_strings(Block *block, ByteRange table, Error *error) {
    for (WireField field; bytes_left(table);) {
        if (!wire_field(&table, &field) || (field.number == TABLE_STRING && field.type != WIRE_LENGTH))
            return fail_malformed(error, "the string table");
        if (field.number != TABLE_STRING)
            continue;
        String *string = buffer_extend(&block->strings, sizeof *string);
        if (!string)
            return fail_memory(error);
        *string = (String){.data = field.bytes.at, .size = (uint32_t)bytes_size(field.bytes)};
    }
    return true;
}

bool block_load_strings(Block *block, Error *error) {
    ByteRange raw = block->raw;
    block->strings.size = 0;
    for (WireField field; wire_field(&raw, &field);)
        if (field.number == BLOCK_STRINGS && !list_strings(block, field.bytes, error))
            return false;
    return true;
}

void block_free(Block *block) {
    buffer_free(&block->nodes);
    buffer_free(&block->ways);
    buffer_free(&block->relations);
    buffer_free(&block->strings);
    buffer_free(&block->joined);
    buffer_free(&block->joined_info);
}

bool message_join(ByteRange bytes, Message *message, Buffer *room, Error *error) {
    uint8_t *out = buffer_reset(room, bytes_size(bytes));
    if (!out)
        return fail_memory(error);
    for (uint32_t number = 1; number < MESSAGE_FIELDS; number++) {
        if (!message->fields[number].at)
            continue;
        message->fields[number].at = out;
        WireField field;
        for (ByteRange in = bytes; wire_field(&in, &field);)
            if (field.number == number)
                out = mempcpy(out, field.bytes.at, bytes_size(field.bytes));
        message->fields[number].end = out;
    }
    return true;
}

bool block_read_tags(const Block *block, const Profile *profile, const Message *element, Buffer *pairs,
                     Tags *tags, Error *error) {
    ByteRange keys = element->fields[FIELD_KEYS], values = element->fields[FIELD_VALUES];
    uint32_t *out = buffer_reserve(pairs, 2 * bytes_size(keys) * sizeof *out);
    if (!out)
        return fail_memory(error);
    uint32_t count = 0;
    for (uint64_t key, value; bytes_left(keys) || bytes_left(values); count++) {
        if (!wire_varint(&keys, &key) || !wire_varint(&values, &value))
            return fail(error, EBADMSG, "an element's keys and values do not pair up");
        if (!block_take_tag(block, profile, key, value, out + 2 * count, error))
            return false;
    }
    *tags = (Tags){.strings = BUFFER_ITEMS(&block->strings, String), .pairs = out, .count = count};
    return true;
}

bool block_make_metadata(const Block *block, const int64_t *numbers, Metadata *metadata, Error *error) {
    *metadata =
        (Metadata){.version = (int32_t)numbers[INFO_VERSION],
                   .uid = (int32_t)numbers[INFO_UID],
                   .changeset = (int32_t)numbers[INFO_CHANGESET],
                   .seconds = (int64_t)((uint64_t)numbers[INFO_TIMESTAMP] * block->date_granularity) / 1000};
    if (!numbers[INFO_USER])
        return true;
    const String *user = block_string(block, (uint64_t)numbers[INFO_USER], error);
    if (user)
        metadata->user = *user;
    return user;
}

bool block_read_metadata(Block *block, const Message *element, Metadata *metadata, Error *error) {
    Message info;
    if (!message_read(element->fields[FIELD_INFO], &info, &block->joined_info, error))
        return false;
    int64_t numbers[INFO_USER + 1] = {0};
    for (int number = INFO_VERSION; number <= INFO_USER; number++)
        numbers[number] = (int64_t)message_number(&info, number);
    return block_make_metadata(block, numbers, metadata, error);
}
