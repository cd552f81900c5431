// An orthographic 3D view, with a slider over frames that Python precomputes.
import { clamp, createElement, defineComponent, resetCanvas } from "./shared.js";

const PLAYBACK_SECONDS = 4; // Duration of the full slider range.
const VIEW_WIDTH_UNITS = 2.6; // Scene units that must fit in the canvas.
const VIEW_HEIGHT_UNITS = 2.4;
const ORIGIN_Y_FRACTION = 0.53; // Of the canvas height.
const DEFAULT_YAW_RAD = -1.05;
const DEFAULT_PITCH_RAD = 0.42;
const MAX_PITCH_RAD = 1.5;
const DRAG_PX_PER_RAD = 120;
const MAX_LARGE_POINT_COUNT = 55; // Shapes with more points use a smaller radius.
const ARROWHEAD_LENGTH_PX = 11;
const ARROWHEAD_ANGLE_RAD = 0.4;
const CURVE_WIDTH_PX = 110;
const CURVE_HEIGHT_PX = 36;
const CURVE_LEFT_PX = 16;
const CURVE_BOTTOM_PX = 14;
const MIN_CURVE_RANGE = 0.05; // Objective units.

function drawScene(canvas, { shapes, objectiveValues, curveIndex }, { yaw, pitch }, helpers) {
  const context = resetCanvas(canvas);
  const { clientWidth: width, clientHeight: height } = canvas;
  const style = getComputedStyle(canvas);
  const pixelsPerUnit = Math.min(width / VIEW_WIDTH_UNITS, height / VIEW_HEIGHT_UNITS);
  const project = ([x, y, z]) => {
    const [rotatedX, depth] = [
      x * Math.cos(yaw) - y * Math.sin(yaw),
      x * Math.sin(yaw) + y * Math.cos(yaw),
    ];
    return [
      width / 2 + pixelsPerUnit * rotatedX,
      height * ORIGIN_Y_FRACTION - pixelsPerUnit * (z * Math.cos(pitch) + depth * Math.sin(pitch)),
    ];
  };
  function tracePolyline([first, ...rest]) {
    context.moveTo(...first);
    for (const point of rest) context.lineTo(...point);
  }
  function tracePolylines(...paths) {
    for (const points of paths) tracePolyline(points);
  }
  const drawPath = (contextStyle, tracePath, isFilled) => {
    Object.assign(
      context,
      { globalAlpha: 1, lineWidth: 2, lineCap: "round", lineJoin: "round" },
      contextStyle,
    );
    context.beginPath();
    tracePath();
    if (isFilled) context.fill();
    else context.stroke();
  };
  const createCircleTracer = (points, radius) => () => {
    for (const [x, y] of points) {
      context.moveTo(x + radius, y);
      context.arc(x, y, radius, 0, 2 * Math.PI);
    }
  };
  const groupInPairs = (points) =>
    points.flatMap((point, index) => (index % 2 ? [[points[index - 1], point]] : []));

  for (const { kind, points, color, state, label, faint: isFaint, dashed: isDashed } of shapes) {
    const projectedPoints = points.map(project);
    context.fillStyle = context.strokeStyle = state
      ? helpers.getColor(state)
      : color === "foreground"
        ? style.color
        : color;
    context.setLineDash(isDashed ? [5, 7] : []);
    if (kind === "points")
      drawPath(
        { globalAlpha: 0.85 },
        createCircleTracer(projectedPoints, points.length > MAX_LARGE_POINT_COUNT ? 3.5 : 4.5),
        true,
      );
    if (kind === "rings") drawPath({}, createCircleTracer(projectedPoints, 8));
    if (kind === "lines")
      drawPath({ lineWidth: isDashed ? 2.5 : 1.3 }, () =>
        tracePolylines(...groupInPairs(projectedPoints)),
      );
    if (kind === "polygon") {
      drawPath({ globalAlpha: isFaint ? 0.07 : 0.2 }, () => tracePolyline(projectedPoints), true);
      drawPath({ globalAlpha: isFaint ? 0.55 : 0.9 }, () =>
        tracePolyline([...projectedPoints, projectedPoints[0]]),
      );
    }
    if (kind !== "path") continue;
    projectedPoints.slice(1).forEach(([x, y], index) => {
      const angle = Math.atan2(y - projectedPoints[index][1], x - projectedPoints[index][0]);
      const getArrowheadPoint = (angleOffset) => [
        x - ARROWHEAD_LENGTH_PX * Math.cos(angle + angleOffset),
        y - ARROWHEAD_LENGTH_PX * Math.sin(angle + angleOffset),
      ];
      drawPath({ lineWidth: 3 }, () =>
        tracePolylines(
          [projectedPoints[index], [x, y]],
          [getArrowheadPoint(ARROWHEAD_ANGLE_RAD), [x, y], getArrowheadPoint(-ARROWHEAD_ANGLE_RAD)],
        ),
      );
      Object.assign(context, {
        font: `600 17px ${style.fontFamily}`,
        textBaseline: "middle",
        textAlign: Math.cos(angle) < 0 ? "right" : "left",
      });
      if (label) context.fillText(label, x + 9 * Math.cos(angle), y + 13 * Math.sin(angle));
    });
  }
  if (!objectiveValues) return;
  const [minValue, maxValue] = [Math.min(...objectiveValues), Math.max(...objectiveValues)];
  const curvePoints = objectiveValues.map((value, index) => [
    CURVE_LEFT_PX + (CURVE_WIDTH_PX * index) / objectiveValues.length,
    height -
      CURVE_BOTTOM_PX -
      (CURVE_HEIGHT_PX * (value - minValue)) / Math.max(maxValue - minValue, MIN_CURVE_RANGE),
  ]);
  context.fillStyle = context.strokeStyle = style.color;
  drawPath({ globalAlpha: 0.5 }, () => tracePolyline(curvePoints));
  drawPath({}, createCircleTracer([curvePoints[curveIndex]], 4), true);
  Object.assign(context, { font: `13px ${style.fontFamily}`, textAlign: "left" });
  context.fillText(`objective ${objectiveValues[curveIndex].toFixed(1)}`, 132, height - 16);
}

/**
 * Render `frames`, indexed by [option][slider position]. `labels` name the slider positions,
 * `optionLabels` name the options, and `camera` is the initial [yaw, pitch] in radians.
 */
export default defineComponent(
  (
    {
      sliderLabel,
      labels,
      initialIndex,
      frames,
      optionGroupLabel,
      optionLabels = [],
      legend = [],
      camera: [yaw, pitch] = [DEFAULT_YAW_RAD, DEFAULT_PITCH_RAD],
    },
    helpers,
  ) => {
    const camera = { yaw, pitch };
    let [selectedOption, timer] = [0, null];
    const slider = createElement("input", {
      type: "range",
      min: 0,
      max: labels.length - 1,
      value: initialIndex,
      "aria-label": sliderLabel,
      oninput: handleSliderInput,
    });
    function handleSliderInput() {
      setPlaying(false);
      render();
    }
    function selectOption(index) {
      selectedOption = index;
      render();
    }
    slider.onkeydown = (event) => {
      if (!event.key.startsWith("Page")) return;
      // A presentation remote sends PageUp and PageDown: forward them for page navigation.
      event.preventDefault();
      event.stopPropagation();
      document.body.dispatchEvent(new KeyboardEvent("keydown", event));
      document.body.dispatchEvent(new KeyboardEvent("keyup", event));
    };
    const [sliderOutput, statusText, photoList] = [
      createElement("output"),
      createElement("p", { role: "status" }),
      createElement("div", { class: "photos" }),
    ];
    const playButton = createElement(
      "button",
      { class: "button primary", onclick: () => setPlaying(!timer) },
      "Play",
    );
    const optionButtons = optionLabels.map((label, index) =>
      createElement("button", { class: "button", onclick: () => selectOption(index) }, label),
    );
    const panels = frames[0][0].panels.map(({ title }) => {
      const [canvas, caption] = [
        createElement("canvas", {
          role: "img",
          "aria-label": title ?? "The picture",
          title: "Drag to look around",
        }),
        createElement("span"),
      ];
      canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
      canvas.onpointermove = ({ buttons, movementX, movementY }) => {
        if (!buttons) return;
        Object.assign(camera, {
          yaw: camera.yaw + movementX / DRAG_PX_PER_RAD,
          pitch: clamp(camera.pitch + movementY / DRAG_PX_PER_RAD, -MAX_PITCH_RAD, MAX_PITCH_RAD),
        });
        render();
      };
      return {
        canvas,
        note: caption,
        root: createElement(
          "figure",
          {},
          canvas,
          createElement("figcaption", {}, createElement("b", {}, title ?? ""), caption),
        ),
      };
    });

    function render() {
      const frame = frames[selectedOption][slider.value];
      sliderOutput.value = `${sliderLabel}: ${labels[slider.value]}`;
      statusText.textContent = frame.text ?? "Drag a picture to look around.";
      if (frame.photos && photoList.renderedFrame !== frame)
        photoList.replaceChildren(
          ...frame.photos.map((photo) =>
            createElement(
              "div",
              { class: "thumb", style: `--color: ${helpers.getColor(photo.state)}` },
              helpers.createImage(photo),
            ),
          ),
        );
      photoList.renderedFrame = frame;
      for (const [index, button] of optionButtons.entries())
        button.setAttribute("aria-pressed", index === selectedOption);
      frame.panels.forEach((panel, index) => {
        panels[index].note.textContent = panel.note ?? "";
        drawScene(panels[index].canvas, panel, camera, helpers);
      });
    }

    function setPlaying(isPlaying) {
      clearInterval(timer);
      playButton.textContent = isPlaying ? "Pause" : "Play";
      if (isPlaying && slider.value === slider.max) slider.value = 0;
      function advanceFrame() {
        if (slider.value === slider.max || !root.isConnected) return setPlaying(false);
        slider.stepUp();
        render();
      }
      timer = isPlaying
        ? setInterval(advanceFrame, (1000 * PLAYBACK_SECONDS) / labels.length)
        : null;
    }

    const controls = createElement(
      "div",
      { class: "row" },
      playButton,
      sliderOutput,
      slider,
      optionGroupLabel
        ? createElement(
            "span",
            { class: "row", role: "group", "aria-label": optionGroupLabel },
            createElement("b", {}, optionGroupLabel),
            optionButtons,
          )
        : [],
    );
    const root = createElement(
      "div",
      { class: "scene" },
      createElement(
        "div",
        { class: "panels" },
        panels.map((panel) => panel.root),
        photoList,
      ),
      createElement("div", { class: "says" }, statusText, legend.map(helpers.createChip)),
      controls,
    );
    new ResizeObserver(render).observe(panels[0].canvas);
    return root;
  },
);
