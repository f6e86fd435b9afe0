// A chart's camera button saves it for a paper: an SVG one column wide, dark on white, with its title.
// A chart of several panels takes two columns. Shrinking by a quarter sets the type at about 8 pt.
const COLUMN = 3.25 * 96;
const TWO_COLUMNS = 6.75 * 96;
const SHRINK = 0.75;

function forPaper(chart) {
  const layout = structuredClone(chart.layout);
  const width = (layout.xaxis2 ? TWO_COLUMNS : COLUMN) / SHRINK;
  const lines = layout.meta.title
    .match(new RegExp(`\\S.{0,${Math.floor(width / 8.5)}}(?=\\s|$)|\\S+`, "g"))
    .map((line) => line.replace(/[&<>$]/g, (sign) => `&#${sign.charCodeAt(0)};`));
  const axis = { gridcolor: "#e3e6ea", automargin: true, title: { standoff: 6 } };
  const font = { family: "Helvetica, Arial, sans-serif", size: 14, color: "#1b2430" };
  const { colorway } = chart._fullLayout;
  const legendRows = layout.showlegend ? Math.ceil(chart.querySelectorAll(".legend .traces").length / 3 + 0.3) : 0;
  const top = 20 * lines.length + 24 + 22 * legendRows + (layout.annotations?.length ? 24 : 0);
  for (const name of Object.keys(layout).filter((key) => /^[xy]axis/.test(key))) {
    for (const part of [layout[name].tickfont, layout[name].title?.font]) if (part) part.size = font.size;
  }
  Object.assign(layout, {
    width,
    height: Math.min(layout.height ?? 360, 700) - layout.margin.t + top,
    template: { layout: { xaxis: axis, yaxis: axis, colorway } },
    font,
    paper_bgcolor: "white",
    plot_bgcolor: "white",
    margin: { ...layout.margin, l: 56, r: 12, t: top },
    legend: { ...layout.legend, font: { size: 13 } },
    title: { text: lines.join("<br>"), font: { size: 15 }, x: 0.5, y: 1, yanchor: "top", pad: { t: 20 } },
  });
  return { data: structuredClone(chart.data), layout };
}

function saveForPaper(event) {
  const chart = event.target.closest?.('.modebar-btn[data-title^="Download"]')?.closest(".js-plotly-plot");
  if (!chart?.layout.meta?.title) return;
  event.stopPropagation();
  const figure = forPaper(chart);
  const { width, height } = figure.layout;
  const { filename } = chart._context.toImageButtonOptions;
  window.Plotly.downloadImage(figure, { format: "svg", filename, width, height, scale: SHRINK });
}

if (!window.savesForPaper) document.addEventListener("click", (window.savesForPaper = saveForPaper), true);
