#include "redis/net/shard_tag.h"

#include "model/shard.h"

#define SLOTS 16384U
#define CRC_POLYNOMIAL 0x1021U /* Of CRC-16/XMODEM, by which a cluster hashes a tag. */

static unsigned crc_add(unsigned crc, struct bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        crc ^= (unsigned)(unsigned char)text.data[i] << 8;
        for (int bit = 0; bit < 8; bit++)
            crc = (crc << 1 ^ (crc >> 15 & 1) * CRC_POLYNOMIAL) & 0xffff;
    }
    return crc;
}

void shard_add_prefix(struct buf *out, const char *fleet, uint32_t shard, uint32_t count)
{
    if (shard == FIRST_SHARD) {
        buf_printf(out, "{%s}:", fleet);
        return;
    }
    unsigned of_name = crc_add(0, bytes_of(fleet)), start = crc_add(of_name, bytes_of(":"));
    unsigned slot = (of_name + shard * SLOTS / count) % SLOTS;
    char letters[5] = ""; /* Four reach every slot, whatever comes before them. */
    for (unsigned number = 0; number == 0 || crc_add(start, (struct bytes){letters, 4}) % SLOTS != slot; number++) {
        assert(number < 26 * 26 * 26 * 26);
        for (unsigned i = 4, rest = number; i-- > 0; rest /= 26)
            letters[i] = (char)('a' + rest % 26);
    }
    buf_printf(out, "{%s:%s}:", fleet, letters);
}
