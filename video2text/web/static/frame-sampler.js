// Capture the frames of a playing video, and detect cuts between consecutive captures.

import { createElement } from "./dom.js";

const FRAME_SIZE = 320;
const THUMBNAIL_SIZE = 16;
const JPEG_QUALITY = 0.9;
const MIN_CUT_DIFFERENCE = 30; // the rise of the mean absolute difference between thumbnails, in levels of 255

const createContext = (size) =>
  createElement("canvas", { width: size, height: size }).getContext("2d", { willReadFrequently: true });

export class FrameSampler {
  #video;
  #frameContext = createContext(FRAME_SIZE);
  #thumbnailContext = createContext(THUMBNAIL_SIZE);
  #previousPixels;
  #recentDifferences = [0, 0];

  constructor(video) {
    this.#video = video;
  }

  // Capture the current frame, and return whether there was a cut since the previous one.
  captureFrame() {
    this.#frameContext.drawImage(this.#video, 0, 0, FRAME_SIZE, FRAME_SIZE);
    this.#thumbnailContext.drawImage(this.#frameContext.canvas, 0, 0, THUMBNAIL_SIZE, THUMBNAIL_SIZE);
    const pixels = this.#thumbnailContext.getImageData(0, 0, THUMBNAIL_SIZE, THUMBNAIL_SIZE).data;
    const previousPixels = this.#previousPixels ?? pixels;
    this.#previousPixels = pixels;
    const totalDifference = pixels.reduce((sum, value, index) => sum + Math.abs(value - previousPixels[index]), 0);
    const difference = totalDifference / (3 * THUMBNAIL_SIZE ** 2);
    // Steady motion is not a cut. The baseline is the smaller of two differences, so that a cut does not mask the next.
    const isCut = difference - Math.min(...this.#recentDifferences) > MIN_CUT_DIFFERENCE;
    this.#recentDifferences = [this.#recentDifferences[1], difference];
    return isCut;
  }

  // Return the last captured frame as a JPEG blob.
  encodeFrame() {
    return new Promise((resolve) => this.#frameContext.canvas.toBlob(resolve, "image/jpeg", JPEG_QUALITY));
  }
}
