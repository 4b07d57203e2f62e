#include "proxy/report/lanes.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_period_start(const struct period *a, const struct period *b)
{
    return a->start == b->start ? COMPARE(a->end, b->end) : COMPARE(a->start, b->start);
}

static int by_build_start(const struct build *a, const struct build *b)
{
    return COMPARE(a->start, b->start);
}

static void fit_to_periods(struct build *build)
{
    build->start = build->end = build->periods->start;
    for (const struct period *period = build->periods; period; period = period->next)
        build->end = MAX(build->end, period->end);
}

/* Puts each build of one sort in the first lane that is free. Returns the number of lanes. */
static unsigned pack(struct run *run, bool background)
{
    struct build **latest = NULL; /* in each lane */
    unsigned count = 0;

    for (struct build *build = run->builds; build; build = build->next) {
        unsigned lane = 0;

        if (build->background != background || (background && !build->periods))
            continue;
        while (lane < count && latest[lane]->end > build->start)
            lane++;
        if (lane == count)
            latest = xgrow(latest, count++, sizeof(struct build *));
        else
            latest[lane]->idle = build->start - latest[lane]->end;
        latest[lane] = build;
        build->idle = run->duration - MIN(run->duration, build->end);
        build->lane = lane + 1;
    }
    free(latest);
    return count;
}

void lanes_assign(struct run *run)
{
    for (struct build *build = run->builds; build; build = build->next) {
        DL_SORT(build->periods, by_period_start);
        if (build->background && build->periods)
            fit_to_periods(build);
    }
    DL_SORT(run->builds, by_build_start);
    run->threads = pack(run, false);
    run->background_lanes = pack(run, true);
}
