/* The machine and the moment of a run, from Linux's /proc and /sys. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <unistd.h>

#include "internal.h"

#ifdef __OPTIMIZE__
#define BUILD_TYPE "release"
#else
#define BUILD_TYPE "debug"
#endif

struct line {
    char text[1024];
};

/* The first line of a file that starts with `prefix`; empty if there is none. */
static struct line find_line(const char *path, const char *prefix)
{
    struct line line = {""};
    FILE *file = fopen(path, "re");
    if (!file)
        return line;
    bool found = false;
    while (!found && fgets(line.text, sizeof line.text, file))
        found = strncmp(line.text, prefix, strlen(prefix)) == 0;
    fclose(file);
    line.text[found ? strcspn(line.text, "\n") : 0] = '\0';
    return line;
}

static struct line cache_attribute(int index, const char *name)
{
    char path[128];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%d/%s", index, name);
    return find_line(path, "");
}

static int count_hex_bits(const char *mask)
{
    int bits = 0;
    for (; *mask; mask++)
        bits += __builtin_popcountl(strtoul((char[]){*mask, '\0'}, NULL, 16));
    return bits;
}

static json_t *describe_caches(void)
{
    json_t *caches = lb_must(json_array());
    for (int i = 0;; i++) {
        struct line type = cache_attribute(i, "type"), size = cache_attribute(i, "size"),
                    level = cache_attribute(i, "level"),
                    cpus = cache_attribute(i, "shared_cpu_map");
        if (!type.text[0])
            return caches;
        json_array_append_new(caches, json_pack("{so sI sI si}", "type", lb_json_text(type.text),
                                                "level", strtoll(level.text, NULL, 10), "size",
                                                1024 * strtoll(size.text, NULL, 10), "num_sharing",
                                                count_hex_bits(cpus.text)));
    }
}

static json_int_t megahertz(void)
{
    struct line line = find_line("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq", "");
    if (line.text[0])
        return strtoll(line.text, NULL, 10) / 1000;
    line = find_line("/proc/cpuinfo", "cpu MHz");
    const char *colon = strchr(line.text, ':');
    return colon ? llround(strtod(colon + 1, NULL)) : 0;
}

static json_t *current_date(void)
{
    time_t now = time(NULL);
    struct tm local;
    char date[64];
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", localtime_r(&now, &local));
    long minutes = labs(local.tm_gmtoff) / 60;
    return json_sprintf("%s%c%02ld:%02ld", date, local.tm_gmtoff < 0 ? '-' : '+', minutes / 60,
                        minutes % 60);
}

static json_t *load_averages(void)
{
    double loads[3];
    return getloadavg(loads, 3) == 3 ? json_pack("[fff]", loads[0], loads[1], loads[2])
                                     : json_array();
}

json_t *lb_describe_machine(void)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    struct line governor = find_line("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "");
    int persona = personality(0xFFFFFFFF); /* only asks */

    json_t *machine = lb_must(json_object());
    lb_json_set(machine, "date", current_date());
    lb_json_set(machine, "host_name", lb_json_text(host));
    lb_json_set(machine, "executable", lb_json_text(program_invocation_name));
    lb_json_set(machine, "num_cpus", json_integer(sysconf(_SC_NPROCESSORS_ONLN)));
    lb_json_set(machine, "mhz_per_cpu", json_integer(megahertz()));
    if (governor.text[0])
        lb_json_set(machine, "cpu_scaling_enabled",
                    json_boolean(strcmp(governor.text, "performance") != 0));
    if (persona != -1)
        lb_json_set(machine, "aslr_enabled", json_boolean(!(persona & ADDR_NO_RANDOMIZE)));
    lb_json_set(machine, "caches", describe_caches());
    lb_json_set(machine, "load_avg", load_averages());
    lb_json_set(machine, "library_version", json_string(LB_VERSION));
    lb_json_set(machine, "library_build_type", json_string(BUILD_TYPE));
    lb_json_set(machine, "json_schema_version", json_integer(1));
    return machine;
}

json_t *lb_make_context(const struct lb_suite *suite)
{
    json_t *context = lb_must(json_copy(suite->machine));
    json_t *custom = lb_json_sorted(suite->custom_context), *value;
    const char *key;
    json_object_foreach(custom, key, value) {
        const json_t *own = json_object_get(context, key);
        if (!own || json_is_string(own))
            json_object_set(context, key, value);
    }
    json_decref(custom);
    return context;
}

static json_int_t integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void print_machine(FILE *stream, const json_t *machine)
{
    fprintf(stream, "%s\nRunning ", lb_json_get_text(machine, "date"));
    lb_put_plain(stream, lb_json_get_text(machine, "executable"));
    json_int_t cpus = integer_at(machine, "num_cpus");
    fprintf(stream, "\nRun on (%lld X %lld MHz CPU%s)\n", cpus, integer_at(machine, "mhz_per_cpu"),
            cpus > 1 ? "s" : "");
    size_t i;
    const json_t *item;
    json_array_foreach(json_object_get(machine, "caches"), i, item) {
        fprintf(stream, "%s  L%lld %s %lld KiB", i ? "" : "CPU Caches:\n",
                integer_at(item, "level"), lb_json_get_text(item, "type"),
                integer_at(item, "size") / 1024);
        json_int_t sharing = integer_at(item, "num_sharing");
        if (sharing && sharing <= cpus)
            fprintf(stream, " (x%lld)", cpus / sharing);
        fputc('\n', stream);
    }
    json_array_foreach(json_object_get(machine, "load_avg"), i, item)
        fprintf(stream, "%s%.2f%s", i ? "" : "Load Average: ", json_real_value(item),
                i < 2 ? ", " : "\n");
}

static void print_whole_context(FILE *stream, const struct lb_suite *suite)
{
    json_t *context = lb_make_context(suite), *value;
    print_machine(stream, context);
    const char *key;
    json_object_foreach(context, key, value) {
        if (json_object_get(suite->machine, key))
            continue;
        lb_put_plain(stream, key);
        fputs(": ", stream);
        lb_put_plain(stream, json_string_value(value));
        fputc('\n', stream);
    }
    json_decref(context);
}

void lb_print_context(FILE *stream, const struct lb_suite *suite, const char *instead)
{
    if (instead) {
        lb_put_plain(stream, instead);
        fputc('\n', stream);
    } else {
        print_whole_context(stream, suite);
    }
    if (json_is_true(json_object_get(suite->machine, "cpu_scaling_enabled")))
        fputs("***WARNING*** CPU scaling is enabled, so times may be noisy. The 'performance' "
              "governor steadies them.\n",
              stream);
}
