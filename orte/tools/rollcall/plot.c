#include "orte/tools/rollcall/plot.h"

#include <ctype.h>
#include <math.h>

enum { LEFT = 70, TOP = 20, WIDTH = 480, HEIGHT = 340, LEGEND_WIDTH = 200, LINE_HEIGHT = 18 };

/* A measured time has the model's beside it. */
typedef enum { SERIES_TIME, SERIES_BOUND, SERIES_MODEL } series_t;

/* In powers of ten. */
typedef struct {
    int low, high;
} axis_t;

typedef struct {
    FILE *out;
    const result_t *results;
    size_t count;
    bool are_measured, by_daemons;
    axis_t x, y;
    int lines;
} plot_t;

static double x_of(const plot_t *plot, const result_t *result)
{
    return log10(plot->by_daemons ? result->scenario.size : MAX(result->scenario.bytes, 1));
}

/* In milliseconds. A single daemon takes no time, which no such axis has. */
static double y_of(const result_t *result, series_t series)
{
    double seconds = series == SERIES_BOUND   ? scenario_bound(&result->scenario)
                     : series == SERIES_MODEL ? result->measured.modelled_seconds
                                              : result->outcome.seconds;
    return log10(MAX(1e3 * seconds, 1e-3));
}

static void widen(axis_t *axis, double value)
{
    axis->low = MIN(axis->low, (int) floor(value));
    axis->high = MAX(MAX(axis->high, (int) ceil(value)), axis->low + 1);
}

static double across(const plot_t *plot, double x)
{
    return LEFT + WIDTH * (x - plot->x.low) / (plot->x.high - plot->x.low);
}

static double down(const plot_t *plot, double y)
{
    return TOP + HEIGHT * (plot->y.high - y) / (plot->y.high - plot->y.low);
}

static void draw_axes(const plot_t *plot)
{
    for (int x = plot->x.low; x <= plot->x.high; x++)
        fprintf(plot->out,
                "<path d='M%.1f %dv%d' stroke='#ddd'/><text x='%.1f' y='%d' "
                "text-anchor='middle'>%.10g</text>\n",
                across(plot, x), TOP, HEIGHT, across(plot, x), TOP + HEIGHT + LINE_HEIGHT,
                pow(10, x));
    for (int y = plot->y.low; y <= plot->y.high; y++)
        fprintf(plot->out,
                "<path d='M%d %.1fh%d' stroke='#ddd'/><text x='%d' y='%.1f' "
                "text-anchor='end'>%.10g</text>\n",
                LEFT, down(plot, y), WIDTH, LEFT - 6, down(plot, y) + 4, pow(10, y));
    fprintf(plot->out,
            "<text x='%d' y='%d' text-anchor='middle'>%s</text>\n<text transform='translate(14 %d) "
            "rotate(-90)' text-anchor='middle'>%s milliseconds</text>\n",
            LEFT + WIDTH / 2, TOP + HEIGHT + 2 * LINE_HEIGHT,
            plot->by_daemons ? "daemons" : "bytes from each daemon", TOP + HEIGHT / 2,
            plot->are_measured ? "measured" : "modelled");
}

static bool is_on_same_line(const plot_t *plot, const result_t *a, const result_t *b)
{
    return a->component == b->component &&
           (!plot->by_daemons || a->scenario.bytes == b->scenario.bytes);
}

static void draw_line(plot_t *plot, const result_t *first, series_t series)
{
    static const char *const styles[] = {"", "stroke-dasharray:5", "stroke-dasharray:2"};
    static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                          "#e69f00", "#56b4e9", "#000000"};
    const char *colour = colours[(size_t) plot->lines++ % COUNT_OF(colours)];
    fprintf(plot->out,
            "<g color='%s'><marker id='dot%d' overflow='visible'><circle r='1.5' "
            "fill='currentColor'/></marker>\n<polyline fill='none' stroke='currentColor' "
            "stroke-width='2' style='%s' points='",
            colour, plot->lines, styles[series]);
    for (const result_t *result = first; result < plot->results + plot->count; result++)
        if (is_on_same_line(plot, first, result))
            fprintf(plot->out, "%.1f,%.1f ", across(plot, x_of(plot, result)),
                    down(plot, y_of(result, series)));
    fprintf(plot->out,
            "' marker-start='url(#dot%d)' marker-mid='url(#dot%d)' "
            "marker-end='url(#dot%d)'/>\n<text x='%d' y='%d' fill='currentColor'>",
            plot->lines, plot->lines, plot->lines, LEFT + WIDTH + 20,
            TOP + plot->lines * LINE_HEIGHT);
    for (const char *at = series == SERIES_BOUND ? "bound" : first->component; *at; at++)
        fputc(isalnum((unsigned char) *at) ? *at : '_', plot->out);
    if (series == SERIES_MODEL)
        fputs(", modelled", plot->out);
    if (plot->by_daemons)
        fprintf(plot->out, ", %u B each", first->scenario.bytes);
    fputs("</text></g>\n", plot->out);
}

void plot_write_svg(FILE *out, const results_t *all)
{
    const result_t *results = all->items;
    size_t count = all->count;
    plot_t plot = {.out = out,
                   .results = results,
                   .count = count,
                   .are_measured = all->are_measured,
                   .x = {INT16_MAX, INT16_MIN},
                   .y = {INT16_MAX, INT16_MIN}};
    for (size_t i = 0; i < count; i++)
        plot.by_daemons |= results[i].scenario.size != results->scenario.size;
    for (size_t i = 0; i < count; i++) {
        widen(&plot.x, x_of(&plot, &results[i]));
        for (series_t series = 0; series <= (plot.are_measured ? SERIES_MODEL : SERIES_BOUND);
             series++)
            widen(&plot.y, y_of(&results[i], series));
    }
    fprintf(
        out,
        "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' "
        "font-size='12'>\n<rect width='100%%' height='100%%' fill='white'/>\n",
        LEFT + WIDTH + LEGEND_WIDTH, TOP + HEIGHT + 3 * LINE_HEIGHT);
    draw_axes(&plot);
    for (size_t i = 0, first; i < count; i++) {
        for (first = 0; !is_on_same_line(&plot, &results[first], &results[i]); first++)
            continue;
        if (first == i && results[i].component == results->component)
            draw_line(&plot, &results[i], SERIES_BOUND);
        if (first == i)
            draw_line(&plot, &results[i], SERIES_TIME);
        if (first == i && plot.are_measured)
            draw_line(&plot, &results[i], SERIES_MODEL);
    }
    fputs("</svg>\n", out);
}
