// Draws a report's charts and sliders from the data stored in the same file.
const { figures, grid } = JSON.parse(document.getElementById("data").textContent);
document.querySelectorAll(".chart").forEach((place, index) =>
  Plotly.newPlot(place, figures[index].data, figures[index].layout, {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["resetScale2d", "toImage"]],
    toImageButtonOptions: { format: "svg", filename: `chart-${index + 1}` },
  }),
);
if (grid) sliders({ data: grid, parentElement: document.getElementById("sliders") });
