#include "shared/stream_encoder.h"

#include <sys/param.h>

void stream_encoder_deinit(struct stream_encoder *encoder)
{
    for (size_t i = 0; i < ENCODER_SLOTS; i++)
        free(encoder->slots[i].common.image.buffer);
    buffer_deinit(&encoder->out);
    buffer_deinit(&encoder->body);
    table_deinit(&encoder->slot_by_tid);
    table_deinit(&encoder->index_by_address);
}

void stream_encoder_reset(struct stream_encoder *encoder)
{
    for (size_t i = 0; i < ENCODER_SLOTS; i++)
        encoder->slots[i].last_use = 0;
    table_clear(&encoder->slot_by_tid);
    table_clear(&encoder->index_by_address);
    encoder->time = encoder->last_new_address = 0;
}

static struct buffer *begin_record(struct stream_encoder *encoder, const struct event *event)
{
    struct buffer *body = &encoder->body;
    body->size = 0;
    buffer_put_varint(body, zigzag_encode(event->time - encoder->time));
    buffer_put_varint(body, event->pid);
    buffer_put_varint(body, event->tid);
    encoder->time = event->time;
    return body;
}

static void end_record(struct stream_encoder *encoder, enum stream_tag tag)
{
    buffer_put_u8(&encoder->out, tag);
    buffer_put_varint(&encoder->out, encoder->body.size);
    buffer_put(&encoder->out, encoder->body.bytes, encoder->body.size);
}

static void put_map(struct buffer *body, const struct map_event *map)
{
    buffer_put_u8(body, map->kind);
    buffer_put_varint(body, map->start);
    buffer_put_varint(body, map->size);
    buffer_put_varint(body, map->offset);
    buffer_put_varint(body, map->file);
    buffer_put_u8(body, map->identity.kind);
    buffer_put_u8(body, map->identity.size);
    buffer_put(body, map->identity.bytes, map->identity.size);
    buffer_put_string(body, map->path);
}

static void put_aux(struct buffer *body, const struct aux_event *aux)
{
    buffer_put_varint(body, aux->event);
    buffer_put_varint(body, aux->cpu);
    buffer_put_varint(body, aux->period);
    buffer_put_varint(body, aux->ticks);
    buffer_put_varint(body, aux->frequency);
    buffer_put_u8(body, aux->stale);
    buffer_put_varint(body, aux->records);
    buffer_put_varint(body, aux->size);
    buffer_put(body, aux->bytes, aux->size);
}

void stream_encode_event(struct stream_encoder *encoder, const struct event *event)
{
    static const uint8_t tags[] = {
        [EVENT_MAP] = TAG_MAP,
        [EVENT_FORK] = TAG_FORK,
        [EVENT_NAME] = TAG_NAME,
        [EVENT_EXEC] = TAG_EXEC,
        [EVENT_EXIT] = TAG_EXIT,
        [EVENT_LOSS] = TAG_LOSS,
        [EVENT_MAPS_RESET] = TAG_MAPS_RESET,
        [EVENT_AUX] = TAG_AUX,
        [EVENT_SCHED] = TAG_SCHED,
    };
    if (event->type >= ARRAY_SIZE(tags) || !tags[event->type])
        return;
    struct buffer *body = begin_record(encoder, event);
    if (event->type == EVENT_MAP) {
        put_map(body, &event->map);
    } else if (event->type == EVENT_FORK) {
        buffer_put_varint(body, event->parent.pid);
        buffer_put_varint(body, event->parent.tid);
    } else if (event->type == EVENT_NAME || event->type == EVENT_EXEC) {
        buffer_put_string(body, event->name);
    } else if (event->type == EVENT_LOSS) {
        buffer_put_u8(body, event->loss.kind);
        buffer_put_varint(body, event->loss.count);
    } else if (event->type == EVENT_AUX) {
        put_aux(body, &event->aux);
    } else if (event->type == EVENT_SCHED) {
        buffer_put_u8(body, event->sched.kind);
        buffer_put_varint(body, event->sched.cpu);
        buffer_put_varint(body, event->sched.value);
    }
    end_record(encoder, tags[event->type]);
}

static struct encoder_slot *find_slot(struct stream_encoder *encoder, const struct event *event)
{
    struct encoder_slot *slot = table_get_pointer(&encoder->slot_by_tid, event->tid);
    if (slot && slot->common.pid == event->pid)
        return slot;
    if (!slot) {
        slot = encoder->slots;
        for (size_t i = 1; i < ENCODER_SLOTS; i++) {
            if (encoder->slots[i].last_use < slot->last_use)
                slot = &encoder->slots[i];
        }
        if (slot->last_use)
            table_remove(&encoder->slot_by_tid, slot->common.tid);
        table_put_pointer(&encoder->slot_by_tid, event->tid, slot);
    }
    stream_slot_bind(&slot->common, event->pid, event->tid, event->time);
    buffer_put_u8(begin_record(encoder, event), slot - encoder->slots);
    end_record(encoder, TAG_THREAD);
    return slot;
}

/* An address is spelled out once in a segment, and is an index from then on. */
static void put_address(struct stream_encoder *encoder, uint64_t address)
{
    uint64_t code = table_get(&encoder->index_by_address, address);
    buffer_put_varint(&encoder->out, code << 1);
    if (code != CODE_NEW_ADDRESS)
        return;
    buffer_put_varint(&encoder->out, zigzag_encode(address - encoder->last_new_address));
    encoder->last_new_address = address;
    table_put(&encoder->index_by_address, address,
              CODE_FIRST_INDEX + encoder->index_by_address.count);
}

static void put_chain(struct stream_encoder *encoder, const struct chain *chain)
{
    buffer_put_varint(&encoder->out, chain->length);
    for (uint32_t i = 0; i < chain->length; i++)
        put_address(encoder, chain->addresses[i]);
}

/* A stack address goes as its distance from `place`, so a frame looks alike at any depth. */
static void put_value(struct stream_encoder *encoder, const struct sieve *sieve, uint64_t value,
                      uint64_t place)
{
    uint64_t distance = zigzag_encode(value - place);
    if (!sieve)
        buffer_put_varint(&encoder->out, value);
    else if (sieve_is_stack(sieve, value) && distance <= UINT32_MAX)
        buffer_put_varint(&encoder->out, distance << 1 | 1);
    else
        put_address(encoder, value);
}

static void put_registers(struct stream_encoder *encoder, const struct snapshot *snapshot,
                          const struct sieve *sieve)
{
    unsigned sp = registers_sp(snapshot->arch), pc = registers_pc(snapshot->arch);
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (number == sp || number == pc || !registers_has(&snapshot->registers, number))
            continue;
        uint64_t value = snapshot->registers.values[number];
        if (sieve && !(value = sieve_word(sieve, value)))
            continue;
        buffer_put_u8(&encoder->out, number + 1);
        put_value(encoder, sieve, value, snapshot_sp(snapshot));
    }
    buffer_put_u8(&encoder->out, 0);
}

static inline uint64_t load_word(const uint8_t *bytes, unsigned word_size)
{
    uint64_t wide;
    uint32_t narrow;
    if (word_size == sizeof(wide))
        return *(uint64_t *)memcpy(&wide, bytes, sizeof(wide));
    return *(uint32_t *)memcpy(&narrow, bytes, sizeof(narrow));
}

/* The words of [start, end) that are kept and not zero, from the top down. */
static void put_words(struct stream_encoder *encoder, const struct snapshot *snapshot,
                      const struct sieve *sieve, uint64_t start, uint64_t end)
{
    unsigned word_size = arch_word_size(snapshot->arch);
    uint64_t sp = snapshot_sp(snapshot), step = 0;
    for (uint64_t place = end; place > start;) {
        place -= word_size;
        step++;
        uint64_t value = load_word(snapshot->stack + (place - sp), word_size);
        if (sieve)
            value = sieve_word(sieve, value);
        if (!value)
            continue;
        buffer_put_varint(&encoder->out, step);
        put_value(encoder, sieve, value, place);
        step = 0;
    }
    buffer_put_u8(&encoder->out, 0);
}

/* How many of the `size` bytes that end at `now` and at `before` the host would see as equal. */
static size_t unchanged_tail(const uint8_t *now, const uint8_t *before, size_t size,
                             unsigned word_size, const struct sieve *sieve)
{
    enum { BLOCK = 128 };
    size_t same = 0;
    while (same < size) {
        size_t block_end = MIN(size, same + BLOCK);
        if (!memcmp(now - block_end, before - block_end, block_end - same))
            same = block_end;
        for (; same < block_end; same += word_size) {
            uint64_t a = load_word(now - same - word_size, word_size);
            uint64_t b = load_word(before - same - word_size, word_size);
            if (a != b && (!sieve || sieve_word(sieve, a) != sieve_word(sieve, b)))
                return same;
        }
    }
    return same;
}

static void put_snapshot(struct stream_encoder *encoder, struct encoder_slot *slot,
                         const struct snapshot *snapshot, const struct sieve *sieve)
{
    struct stack_image *image = &slot->common.image;
    unsigned word_size = arch_word_size(snapshot->arch);
    uint64_t sp = snapshot_sp(snapshot);
    uint64_t size = MIN(snapshot->stack_size, UINT64_MAX - sp) / word_size * word_size;
    uint64_t end = sp + size, keep_end = MIN(end, image->end),
             overlap_start = MAX(sp, image->start);

    uint8_t form = snapshot->arch | (sieve ? 0 : FORM_RAW);
    size_t kept = 0;
    if (overlap_start < keep_end && form == slot->form && (image->end - end) % word_size == 0 &&
        (!sieve || sieve_equal(sieve, &slot->sieve)))
        kept = unchanged_tail(snapshot->stack + (keep_end - sp), stack_image_at(image, keep_end),
                              keep_end - overlap_start, word_size, sieve);
    if (!kept)
        keep_end = end;

    buffer_put_u8(&encoder->out, form | snapshot->end << FORM_END_SHIFT);
    buffer_put_varint(&encoder->out, zigzag_encode(end - image->end));
    put_address(encoder, snapshot_pc(snapshot));
    buffer_put_varint(&encoder->out, size / word_size);
    put_registers(encoder, snapshot, sieve);
    buffer_put_varint(&encoder->out, kept / word_size);
    if (keep_end < end)
        put_words(encoder, snapshot, sieve, keep_end, end);
    put_words(encoder, snapshot, sieve, sp, keep_end - kept);

    stack_image_move(image, sp, end, 0, 0);
    if (size)
        memcpy(stack_image_at(image, sp), snapshot->stack, size);
    slot->form = form;
    if (sieve)
        slot->sieve = *sieve;
}

void stream_encode_sample(struct stream_encoder *encoder, const struct event *event,
                          const struct sieve *sieve)
{
    const struct sample_event *sample = &event->sample;
    struct encoder_slot *slot = find_slot(encoder, event);
    struct stream_slot *last = &slot->common;
    struct buffer *out = &encoder->out;
    slot->last_use = ++encoder->uses;

    unsigned flags = (sample->snapshot.arch ? SAMPLE_SNAPSHOT : 0) |
                     (sample->kernel.length ? SAMPLE_KERNEL_CHAIN : 0) |
                     (sample->user.length ? SAMPLE_USER_CHAIN : 0) |
                     (sample->cpu != last->cpu ? SAMPLE_NEW_CPU : 0) |
                     (sample->period != last->period ? SAMPLE_NEW_PERIOD : 0) |
                     (sample->event != last->event ? SAMPLE_NEW_EVENT : 0);
    buffer_put_u8(out, TAG_SAMPLE);
    buffer_put_u8(out, slot - encoder->slots);
    buffer_put_u8(out, flags);
    buffer_put_varint(out, zigzag_encode(event->time - last->time - last->interval));
    if (flags & SAMPLE_NEW_CPU)
        buffer_put_varint(out, sample->cpu);
    if (flags & SAMPLE_NEW_PERIOD)
        buffer_put_varint(out, zigzag_encode(sample->period - last->period));
    if (flags & SAMPLE_NEW_EVENT)
        buffer_put_varint(out, sample->event);
    if (flags & SAMPLE_KERNEL_CHAIN)
        put_chain(encoder, &sample->kernel);
    if (flags & SAMPLE_USER_CHAIN)
        put_chain(encoder, &sample->user);
    if (flags & SAMPLE_SNAPSHOT)
        put_snapshot(encoder, slot, &sample->snapshot, sieve);

    last->interval = event->time - last->time;
    last->time = event->time;
    last->cpu = sample->cpu;
    last->period = sample->period;
    last->event = sample->event;
}
