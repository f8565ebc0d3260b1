/* Inflates zlib streams (RFC 1950 and 1951), a team to each.
 *
 * Decoding symbols is serial, so the leader does it: it stores literals at once and queues matches. Reading
 * back what was just stored is slow, so the lanes then copy the queued matches together. The lanes also fill
 * the decoding tables and sum the checksum. */
#include "cuda/inflate.h"

#include "cuda/launch.h"

namespace gpu {
namespace {

enum : uint32_t {
    LONGEST_CODE = 15,
    END_OF_BLOCK = 256,
    LITERAL_SYMBOLS = 288,
    USED_LITERAL_SYMBOLS = 286,
    DISTANCE_SYMBOLS = 32,
    USED_DISTANCE_SYMBOLS = 30,
    LENGTH_SYMBOLS = 19,
    /* An entry is a symbol above four bits of code length. */
    NO_ENTRY = 0xfff0,
    SHORT_MATCH = 16,
    ADLER_MODULUS = 65521
};

/* Past the end of the stream it reads zeros, which `overran` then tells. */
struct BitReader {
    const uint32_t *words;
    uint32_t next_word, word_count, ahead, count, end_bit;
    uint64_t bits;

    DEVICE uint32_t load() {
        const uint32_t index = next_word++;
        return index < word_count ? words[index] : 0;
    }
    DEVICE void seek(uint32_t byte) {
        next_word = byte / 4;
        bits = load() >> byte % 4 * 8;
        count = 32 - byte % 4 * 8;
        ahead = load();
    }
    /* Makes at least 32 bits available. */
    DEVICE void refill() {
        if (count >= 32)
            return;
        bits |= static_cast<uint64_t>(ahead) << count;
        count += 32;
        ahead = load();
    }
    DEVICE void drop(uint32_t size) {
        bits >>= size;
        count -= size;
    }
    DEVICE uint32_t take(uint32_t size) {
        const uint32_t value = static_cast<uint32_t>(bits) & ((1U << size) - 1);
        drop(size);
        return value;
    }
    DEVICE uint32_t read(uint32_t size) {
        refill();
        return take(size);
    }
    DEVICE uint32_t position() const {
        return (next_word - 1) * 32 - count;
    }
    DEVICE bool overran() const {
        return position() > end_bit;
    }
};

/* A canonical Huffman code, with a table for the codes of up to TABLE_BITS. */
template <uint32_t SYMBOLS, uint32_t TABLE_BITS> struct Code {
    uint16_t table[1 << TABLE_BITS];
    uint16_t symbols[SYMBOLS];         /* by length */
    uint16_t limits[LONGEST_CODE + 1]; /* past the last code of each length, padded to the longest */
    uint16_t ends[LONGEST_CODE + 1];   /* past its last symbol */

    /* As in zlib, a code must be complete, or have at most one symbol, of one bit. */
    DEVICE bool define(const uint8_t *lengths, uint32_t count) {
        for (uint32_t length = 0; length <= LONGEST_CODE; length++)
            ends[length] = 0;
        for (uint32_t symbol = 0; symbol < count; symbol++)
            ends[lengths[symbol]]++;
        uint32_t limit = 0, used = 0;
        for (uint32_t length = 1; length <= LONGEST_CODE; length++) {
            const uint32_t codes = ends[length];
            limit += codes << (LONGEST_CODE - length);
            limits[length] = static_cast<uint16_t>(limit);
            ends[length] = static_cast<uint16_t>(used);
            used += codes;
        }
        for (uint32_t symbol = 0; symbol < count; symbol++)
            if (lengths[symbol])
                symbols[ends[lengths[symbol]]++] = static_cast<uint16_t>(symbol);
        return limit == 1 << LONGEST_CODE || (used <= 1 && limit == used << (LONGEST_CODE - 1));
    }
    DEVICE uint32_t search(uint32_t bits, uint32_t shortest, uint32_t longest) const {
        const uint32_t code = reverse_bits(bits) >> (32 - LONGEST_CODE);
        for (uint32_t length = shortest; length <= longest; length++)
            if (code < limits[length])
                return symbols[ends[length] - 1 - ((limits[length] - 1 - code) >> (LONGEST_CODE - length))]
                           << 4 |
                       length;
        return NO_ENTRY;
    }
    DEVICE void fill_table(uint32_t lane) {
        for (uint32_t bits = lane; bits < 1 << TABLE_BITS; bits += TEAM_SIZE)
            table[bits] = static_cast<uint16_t>(search(bits, 1, TABLE_BITS));
    }
    DEVICE uint32_t look_up(const BitReader &in) const {
        return table[static_cast<uint32_t>(in.bits) & ((1 << TABLE_BITS) - 1)];
    }
    /* Bits that are no code give a symbol above all others. */
    DEVICE uint32_t finish(BitReader &in, uint32_t entry) const {
        if (entry == NO_ENTRY)
            entry = search(static_cast<uint32_t>(in.bits), TABLE_BITS + 1, LONGEST_CODE);
        in.drop(entry & 15);
        return entry >> 4;
    }
};

struct Match {
    uint32_t at;
    uint16_t length, distance;
};

enum Phase : uint32_t { AT_BLOCK, IN_STORED_BLOCK, IN_CODED_BLOCK, BROKEN };

struct Inflation {
    Code<LITERAL_SYMBOLS, 11> literals;
    Code<DISTANCE_SYMBOLS, 9> distances; /* also the code of a block's code lengths */
    union {
        uint8_t lengths[LITERAL_SYMBOLS + DISTANCE_SYMBOLS];
        Match matches[TEAM_SIZE];
        uint32_t sums[TEAM_SIZE][2];
    };
    uint32_t match_count, late_matches; /* a bit for each that the whole team copies, in order */
    uint32_t stored_start, stored_size, stored_to;
    Phase phase;
    bool is_last_block;
};

/* The leader's own. */
struct Cursor {
    BitReader in;
    uint32_t written;
};

DEVICE bool read_code_lengths(BitReader &in, Inflation &state, uint32_t count) {
    const char *order = "\20\21\22\0\10\7\11\6\12\5\13\4\14\3\15\2\16\1\17";
    const uint32_t listed = in.read(4) + 4;
    for (uint32_t i = 0; i < LENGTH_SYMBOLS; i++)
        state.lengths[static_cast<int>(order[i])] = i < listed ? in.read(3) : 0;
    if (!state.distances.define(state.lengths, LENGTH_SYMBOLS))
        return false;
    for (uint32_t i = 0; i < count;) {
        in.refill();
        const uint32_t entry = state.distances.search(static_cast<uint32_t>(in.bits), 1, 7),
                       symbol = entry >> 4;
        if (entry == NO_ENTRY || (symbol == 16 && !i))
            return false;
        in.drop(entry & 15);
        const uint32_t length = symbol < 16 ? symbol : symbol == 16 ? state.lengths[i - 1] : 0;
        uint32_t times = symbol < 16    ? 1
                         : symbol == 16 ? 3 + in.take(2)
                         : symbol == 17 ? 3 + in.take(3)
                                        : 11 + in.take(7);
        if (times > count - i)
            return false;
        while (times--)
            state.lengths[i++] = static_cast<uint8_t>(length);
    }
    return true;
}

DEVICE bool read_codes(BitReader &in, Inflation &state, bool is_fixed) {
    uint32_t literals = LITERAL_SYMBOLS, distances = DISTANCE_SYMBOLS;
    if (is_fixed) {
        for (uint32_t i = 0; i < literals + distances; i++)
            state.lengths[i] = i < 144 ? 8 : i < 256 ? 9 : i < 280 ? 7 : i < literals ? 8 : 5;
    } else {
        literals = in.read(5) + 257;
        distances = in.read(5) + 1;
        if (!read_code_lengths(in, state, literals + distances))
            return false;
    }
    return state.literals.define(state.lengths, literals) &&
           state.distances.define(state.lengths + literals, distances);
}

DEVICE Phase open_block(Cursor &cursor, Inflation &state, uint32_t raw_size) {
    BitReader &in = cursor.in;
    state.is_last_block = in.read(1);
    const uint32_t type = in.read(2);
    if (in.overran() || type == 3)
        return BROKEN;
    if (type)
        return read_codes(in, state, type == 1) ? IN_CODED_BLOCK : BROKEN;
    in.drop(in.count % 8);
    const uint32_t size = in.read(16), complement = in.read(16);
    state.stored_start = in.position() / 8;
    state.stored_size = size;
    state.stored_to = cursor.written;
    in.seek(state.stored_start + size);
    cursor.written += size;
    return (size ^ complement) == 0xffff && cursor.written <= raw_size && !in.overran() ? IN_STORED_BLOCK
                                                                                        : BROKEN;
}

/* Past the first few, each run of 2^shift symbols doubles the step and takes one more bit. */
DEVICE uint32_t read_extra(BitReader &in, uint32_t symbol, uint32_t shift) {
    const uint32_t extra = MAX(symbol >> shift, 1U) - 1;
    return ((symbol - (extra << shift)) << extra) + in.take(extra);
}

/* Goes on until the queue is full or the block ends. */
DEVICE Phase decode_symbols(Cursor &cursor, Inflation &state, uint8_t *out, uint32_t raw_size) {
    BitReader &in = cursor.in;
    uint32_t &at = cursor.written, count = 0, late = 0, first_gap = 0;
    Phase phase = IN_CODED_BLOCK;
    while (count < TEAM_SIZE) {
        in.refill();
        uint32_t entry = state.literals.look_up(in);
        while (entry < END_OF_BLOCK << 4 && at < raw_size) {
            in.drop(entry & 15);
            out[at++] = static_cast<uint8_t>(entry >> 4);
            in.refill();
            entry = state.literals.look_up(in);
        }
        const uint32_t symbol = state.literals.finish(in, entry);
        if (symbol < END_OF_BLOCK && at < raw_size) {
            out[at++] = static_cast<uint8_t>(symbol);
            continue;
        }
        if (symbol <= END_OF_BLOCK || symbol >= USED_LITERAL_SYMBOLS) {
            phase = symbol == END_OF_BLOCK ? AT_BLOCK : BROKEN;
            break;
        }
        const uint32_t length =
            symbol == USED_LITERAL_SYMBOLS - 1 ? 258 : 3 + read_extra(in, symbol - 257, 2);
        in.refill();
        const uint32_t distance_symbol = state.distances.finish(in, state.distances.look_up(in));
        const uint32_t distance = 1 + read_extra(in, distance_symbol % DISTANCE_SYMBOLS, 1);
        if (distance_symbol >= USED_DISTANCE_SYMBOLS || distance > at || length > raw_size - at) {
            phase = BROKEN;
            break;
        }
        first_gap = count ? first_gap : at;
        late |= static_cast<uint32_t>(length > SHORT_MATCH || at - distance + length > first_gap) << count;
        state.matches[count++] = {at, static_cast<uint16_t>(length), static_cast<uint16_t>(distance)};
        at += length;
    }
    state.match_count = count;
    state.late_matches = late;
    return phase;
}

/* All the loads come before the stores, so that they wait for memory together. */
DEVICE void copy_short_match(const Match match, uint8_t *out) {
    const uint8_t *from = out + match.at - match.distance;
    uint8_t bytes[SHORT_MATCH];
    for (uint32_t i = 0; i < SHORT_MATCH; i++)
        bytes[i] = i < match.length ? from[i] : 0;
    for (uint32_t i = 0; i < SHORT_MATCH; i++)
        if (i < match.length)
            out[match.at + i] = bytes[i];
}

DEVICE void copy_matches(const Inflation &state, uint8_t *out) {
    all_lanes([&](uint32_t lane) {
        if (lane < state.match_count && !(state.late_matches >> lane & 1))
            copy_short_match(state.matches[lane], out);
    });
    for (uint32_t late = state.late_matches; late; late &= late - 1) {
        const Match match = state.matches[count_bits(~late & (late - 1))];
        all_lanes([&](uint32_t lane) {
            for (uint32_t i = lane; i < match.length; i += TEAM_SIZE)
                out[match.at + i] =
                    out[match.at - match.distance + (i < match.distance ? i : i % match.distance)];
        });
    }
}

/* A lane's share of the two sums of Adler-32. */
DEVICE void sum_bytes(const uint8_t *bytes, uint32_t size, uint32_t lane, uint32_t *sums) {
    uint64_t plain = 0, weighted = 0;
    for (uint32_t at = 4 * lane; at + 4 <= size; at += 4 * TEAM_SIZE) {
        const uint32_t word = *reinterpret_cast<const uint32_t *>(bytes + at);
        const uint32_t b = word >> 8 & 255, c = word >> 16 & 255, d = word >> 24,
                       all = (word & 255) + b + c + d;
        plain += all;
        weighted += static_cast<uint64_t>(size - at) * all - (b + 2 * c + 3 * d);
    }
    if (lane < size % 4) {
        plain += bytes[size - 1 - lane];
        weighted += (lane + 1) * bytes[size - 1 - lane];
    }
    sums[0] = static_cast<uint32_t>(plain % ADLER_MODULUS);
    sums[1] = static_cast<uint32_t>(weighted % ADLER_MODULUS);
}

DEVICE bool read_zlib_header(BitReader &in) {
    const uint32_t method = in.read(8), flags = in.read(8), has_dictionary = flags & 32;
    return (method & 0x8f) == 8 && (method << 8 | flags) % 31 == 0 && !has_dictionary;
}

DEVICE bool read_zlib_trailer(BitReader &in, const Inflation &state, uint32_t raw_size) {
    uint32_t plain = 1, weighted = raw_size, stated = 0;
    for (uint32_t lane = 0; lane < TEAM_SIZE; lane++) {
        plain += state.sums[lane][0];
        weighted += state.sums[lane][1];
    }
    in.drop(in.count % 8);
    for (int i = 0; i < 4; i++)
        stated = stated << 8 | in.read(8);
    return !in.overran() && stated == (weighted % ADLER_MODULUS << 16 | plain % ADLER_MODULUS);
}

DEVICE void inflate_stream(const ZlibStream zlib, const uint8_t *stored, uint8_t *raw, Inflation &state,
                           Alarm alarm) {
    const uint8_t *in = stored + zlib.start / 4 * 4;
    const uint32_t end = zlib.start % 4 + zlib.size;
    uint8_t *out = raw + zlib.raw_start;
    Cursor cursor = {{reinterpret_cast<const uint32_t *>(in), 0, (end + 3) / 4, 0, 0, 8 * end, 0}, 0};
    leader([&] {
        cursor.in.seek(zlib.start % 4);
        state.is_last_block = false;
        state.phase = read_zlib_header(cursor.in) ? AT_BLOCK : BROKEN;
    });
    while (state.phase != BROKEN && !state.is_last_block) {
        leader([&] { state.phase = open_block(cursor, state, zlib.raw_size); });
        all_lanes([&](uint32_t lane) {
            for (uint32_t i = lane; state.phase == IN_STORED_BLOCK && i < state.stored_size; i += TEAM_SIZE)
                out[state.stored_to + i] = in[state.stored_start + i];
            if (state.phase == IN_CODED_BLOCK) {
                state.literals.fill_table(lane);
                state.distances.fill_table(lane);
            }
        });
        while (state.phase == IN_CODED_BLOCK) {
            leader([&] { state.phase = decode_symbols(cursor, state, out, zlib.raw_size); });
            copy_matches(state, out);
        }
    }
    all_lanes([&](uint32_t lane) { sum_bytes(out, zlib.raw_size, lane, state.sums[lane]); });
    leader([&] {
        if (state.phase == BROKEN || cursor.written != zlib.raw_size ||
            !read_zlib_trailer(cursor.in, state, zlib.raw_size))
            alarm.raise(DAMAGED);
    });
}

} // namespace

void inflate_streams(Stream stream, const ZlibStream *streams, uint32_t count, const uint8_t *stored,
                     uint8_t *raw, Alarm alarm) {
    for_each_team<Inflation>(stream, count, [=] DEVICE(uint32_t item, Inflation & state) {
        /* The large blobs come last in a file, and should start first. */
        inflate_stream(streams[count - 1 - item], stored, raw, state, alarm);
    });
}

} // namespace gpu
