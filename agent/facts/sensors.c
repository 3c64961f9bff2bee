#include "agent/facts/sensors.h"

#include "agent/system/id_list.h"
#include "agent/system/proc.h"
#include "shared/base/clock.h"

/* Reads FOLDER/PREFIXn/FILE for each n. A reading of 0 stands for none. */
static size_t put_readings(struct message_writer *fact, const char *key, const char *folder,
                           const char *prefix, const char *file)
{
    AUTO_VECTOR id_list numbers = {0};
    proc_list_numbers(folder, prefix, &numbers);
    id_list_normalize(&numbers); /* sysfs lists them by hash, and the host names them by position */
    size_t count = 0;
    message_open_array(fact, key);
    vector_for_each (number, &numbers) {
        AUTO_FREE char *path = must_format("%s/%s%u/%s", folder, prefix, *number, file);
        long long reading = proc_read_number(path, 0);
        message_put_uint(fact, NULL, reading > 0 ? reading : 0);
        count += reading > 0;
    }
    message_close(fact);
    return count;
}

void sensors_read(const struct fact_sink *sink)
{
    MESSAGE_WRITER(fact, MESSAGE_SENSORS);
    message_put_uint(&fact, "time", clock_now());
    size_t count =
        put_readings(&fact, "khz", "/sys/devices/system/cpu/cpufreq", "policy", "scaling_cur_freq");
    count += put_readings(&fact, "millicelsius", "/sys/class/thermal", "thermal_zone", "temp");
    if (count)
        sink->emit(sink->context, &fact);
}
