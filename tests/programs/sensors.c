/* The demo's subject: a gateway that parses sensor readings, cleans them and packs them. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define STAGE __attribute__((noipa)) static

enum { READINGS = 512, WINDOW = 9, LINE_SIZE = 32, SECONDS = 2 };

struct batch {
    char lines[READINGS][LINE_SIZE];
    int values[READINGS];
    int smooth[READINGS];
};

STAGE void receive(struct batch *batch, unsigned *seed)
{
    for (int i = 0; i < READINGS; i++)
        snprintf(batch->lines[i], LINE_SIZE, "probe%d=%d", i % 8, 20000 + rand_r(seed) % 900);
}

STAGE void parse(struct batch *batch)
{
    for (int i = 0; i < READINGS; i++)
        batch->values[i] = strtol(strchr(batch->lines[i], '=') + 1, NULL, 10);
}

STAGE int compare_readings(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

STAGE int median(const int *values)
{
    int window[WINDOW];
    memcpy(window, values, sizeof(window));
    qsort(window, WINDOW, sizeof(*window), compare_readings);
    return window[WINDOW / 2];
}

STAGE void remove_spikes(struct batch *batch)
{
    for (int i = 0; i + WINDOW <= READINGS; i++)
        batch->smooth[i] = median(&batch->values[i]);
}

STAGE uint32_t crc32(const void *data, size_t size)
{
    uint32_t crc = ~0u;
    for (const uint8_t *byte = data; size > 0; size--) {
        crc ^= *byte++;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    return ~crc;
}

STAGE uint32_t seal_packet(const struct batch *batch)
{
    return crc32(batch->lines, sizeof(batch->lines)) ^ crc32(batch->smooth, sizeof(batch->smooth));
}

STAGE void *run_gateway(void *batches)
{
    static struct batch batch;
    unsigned seed = 1;
    pthread_setname_np(pthread_self(), "gateway");
    while (clock() < SECONDS * CLOCKS_PER_SEC) {
        receive(&batch, &seed);
        parse(&batch);
        remove_spikes(&batch);
        seed ^= seal_packet(&batch);
        ++*(int *)batches;
    }
    return NULL;
}

int main(void)
{
    int batches = 0;
    pthread_t gateway;
    if (pthread_create(&gateway, NULL, run_gateway, &batches) != 0)
        return 1;
    pthread_join(gateway, NULL);
    printf("sensors: sent %d batches\n", batches);
    return 0;
}
