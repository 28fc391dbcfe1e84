// batchlab's errors/shapes.py and readings.py, function by function. A test holds them equal.
const readingOf = (() => {
  const { MOST_CHANNELS, MOST_BANDS, MOST_COLUMNS, SMALLEST_SIDE, FEW, SHORTEST_SOUND, WIDEST_PHOTO } =
    TABLE.numbers;
  const min = (numbers) => Math.min(...numbers);
  const max = (numbers) => Math.max(...numbers);
  const distinct = (values) => [...new Set(values)];
  const sorted = (shape) => String([...shape].sort((x, y) => x - y));
  const sizesAlong = (shapes) => shapes[0].map((_, axis) => distinct(shapes.map((s) => s[axis])));
  const isPhotoShaped = (size) => max(size) <= WIDEST_PHOTO * min(size);
  const isColour = (sizes) => sizes.includes(3) && max(sizes) <= MOST_CHANNELS;

  function isReordered(shapes) {
    const rank = shapes[0].length;
    if (rank < 2) return false;
    const shortest = distinct(shapes.map(min));
    const hasAnAxisForThem = sizesAlong(shapes).some((ns) => ns.every((n) => shortest.includes(n)));
    const shortestAxes = distinct(shapes.map((shape) => shape.indexOf(min(shape))));
    if (hasAnAxisForThem || shortestAxes.length === 1) return false;
    if (rank === 2) return shortest.length === 1 && !shapes.some(isPhotoShaped);
    const haveChannels = shapes.every((s) => s.filter((n) => n <= MOST_CHANNELS).length === 1);
    return (rank === 3 && haveChannels) || distinct(shapes.map(sorted)).length === 1;
  }

  function channelAxis(shapes) {
    const [first, , last] = sizesAlong(shapes);
    const notEmpty = shapes.filter((shape) => !shape.includes(0));
    const full = notEmpty.length ? notEmpty : shapes;
    if (max(first) <= MOST_CHANNELS && full.every((s) => min(s.slice(1)) > MOST_COLUMNS)) return 0;
    if (max(last) <= MOST_CHANNELS && full.every((s) => min(s.slice(0, 2)) >= SMALLEST_SIDE)) return 2;
    return first.includes(3) && first.every((n) => [1, 3, 4].includes(n)) ? 0 : null;
  }

  // An error gives two shapes and no dtype, so the rules that need more are left out.
  function kindOf(shapes) {
    const along = sizesAlong(shapes), rank = along.length;
    if (rank === 1) return max(along[0]) <= FEW ? "objects" : "sequence";
    const axis = rank === 3 ? channelAxis(shapes) : null;
    if (axis !== null) return along[axis].includes(3) && !along[axis].includes(2) ? "photo" : "picture";
    const columns = max(along.at(-1));
    const isTable = rank <= 3 && along.at(-1).length === 1 && columns >= 2 && columns <= MOST_COLUMNS;
    if (isTable) return columns >= 4 ? "boxes" : "points";
    if (rank === 2) return kindOfMatrix(...along);
    if (rank === 3) return hasBands(...along) ? "picture" : "volume";
    if (rank === 4) return [0, 1, 3].some((axis) => isColour(along[axis])) ? "video" : "volume";
    return "sequence";
  }

  function kindOfMatrix(rows, columns) {
    const isSound = (channels, times) => sorted(channels) === "1,2" && min(times) >= SHORTEST_SOUND;
    if (isSound(rows, columns) || isSound(columns, rows)) return "audio";
    if (rows.length > 1 && columns.length > 1) return "picture";
    return rows.length > 1 && max(rows) <= FEW ? "objects" : "sequence";
  }

  function hasBands(first, middle, last) {
    const areBands = (sizes, others) => max(sizes) <= MOST_BANDS && max(sizes) < min(others);
    return areBands(first, [...middle, ...last]) || (last.length === 1 && areBands(last, [...first, ...middle]));
  }

  // For a photo, a picture or a video.
  function axesOf(kind, shapes) {
    const longest = sizesAlong(shapes).map(max);
    if (kind === "video") {
      const channels = [1, 0, 3].find((axis) => [1, 3, 4].includes(longest[axis])) ?? 1;
      return ["time", "side", "side"].toSpliced(channels, 0, "channels");
    }
    if (longest.length === 2) return ["side", "side"];
    const hasBandsLast = longest[2] <= MOST_BANDS && longest[2] < min(longest.slice(0, 2));
    const isLast = channelAxis(shapes) === 2 || hasBandsLast;
    return isLast ? ["side", "side", "channels"] : ["channels", "side", "side"];
  }

  function sizeCause(sizes) {
    if (distinct(sizes.map(sorted)).length === 1) return "orientation";
    return distinct(sizes.map(min)).length === 1 && sizes.every(isPhotoShaped) ? "short-edge" : "size";
  }

  function ofALostAxis(a, b) {
    if ([a, b].some((shape) => String(shape) === "0")) return "no-objects";
    const [fewer, more] = a.length < b.length ? [a, b] : [b, a];
    const isImage = fewer.length === 2 && min(fewer) >= SMALLEST_SIDE;
    const hasColours = more.length === 3 && ["photo", "picture"].includes(kindOf([more]));
    return isImage && hasColours ? "grayscale" : "rank";
  }

  function ofPictures(a, b, axes) {
    const sides = ["height", "width"];
    const names = axes.map((axis) => (axis === "side" ? sides.shift() : axis.replace("time", "frames")));
    if (axes.some((axis, at) => axis === "channels" && a[at] !== b[at])) return ["channels", names];
    if (axes[0] === "channels" && a[0] === MOST_CHANNELS) return ["latent", names];
    const isSpectrogram = a.length === 3 && a[0] === 1 && b[0] === 1 && a[1] === b[1];
    if (isSpectrogram) return ["spectrogram", []];
    return [sizeCause([a, b].map((shape) => shape.filter((_, at) => axes[at] === "side"))), names];
  }

  return (a, b) => {
    if (a.length !== b.length) return [ofALostAxis(a, b), []];
    const differing = [...a.keys()].filter((axis) => a[axis] !== b[axis]);
    const named = (name) => a.map((_, axis) => (differing.includes(axis) ? name : ""));
    const kind = kindOf([a, b]);
    if (["boxes", "points"].includes(kind)) return ["count", named("rows")];
    if ([...a, ...b].includes(0)) return ["empty", []];
    if (isReordered([a, b])) return ["layout", []];
    if (["photo", "picture", "video"].includes(kind)) {
      const axes = axesOf(kind, [a, b]);
      const isTime = differing.every((axis) => axes[axis] === "time");
      return isTime ? ["video", named("frames")] : ofPictures(a, b, axes);
    }
    if (kind === "volume") return ["volume", differing.length === 1 ? named("depth") : []];
    if (kind === "audio") return ["stereo", []];
    if (a.length === 2 && a[0] === 2 && b[0] === 2) return ["edges", []];
    return [kind === "objects" ? "few" : "length", []];
  };
})();
