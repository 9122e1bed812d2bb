// Frames and slices as `{bitmap, box}`. The box is (left, top, right, bottom) in original pixels.

import { address } from "editor.js";

const CACHED = 96;

class Pictures {
  #cache = new Map();

  /** Resolves to a picture. Recently used ones are kept decoded. */
  load(frame) {
    const index = this.pictured(frame);
    const picture = this.#cache.get(index) ?? this.decode(index);
    this.#cache.delete(index);
    this.#cache.set(index, picture);
    if (this.#cache.size > CACHED) this.#cache.delete(this.#cache.keys().next().value);
    picture.catch(() => this.#cache.delete(index));
    return picture;
  }
}

/** The pictures inside a report, which may be only some of a long clip's frames. */
export class EmbeddedPictures extends Pictures {
  #entries;

  constructor(entries) {
    super();
    this.#entries = new Map(entries.map(([index, box, jpeg]) => [index, { box, jpeg }]));
  }

  get count() {
    return this.#entries.size;
  }

  /** The frame whose picture stands for this one: itself, unless it was left out. */
  pictured(index) {
    for (let steps = 0; ; steps += 1) {
      const found = [index - steps, index + steps].find((own) => this.#entries.has(own));
      if (found !== undefined) return found;
    }
  }

  /** The smallest box that holds every picture, so that the view stays still while they change. */
  get bounds() {
    const boxes = [...this.#entries.values()].map(({ box }) => box);
    const pick = [Math.min, Math.min, Math.max, Math.max];
    return boxes.reduce((all, box) => all.map((edge, side) => pick[side](edge, box[side])));
  }

  async decode(index) {
    const { box, jpeg } = this.#entries.get(index);
    return { bitmap: await decodeJpeg(jpeg), box };
  }
}

/** The original images, whole, from the review server. */
export class ServedPictures extends Pictures {
  bounds = null;

  pictured(index) {
    return index;
  }

  async decode(index) {
    const response = await fetch(address(`pictures/${index}`)).catch(() => null);
    if (!response)
      throw new Error("The review server does not answer. Start `needletrace review` again.");
    if (!response.ok) throw new Error((await response.json()).error);
    const bitmap = await createImageBitmap(await response.blob());
    return { bitmap, box: [0, 0, bitmap.width, bitmap.height] };
  }
}

export async function decodeJpeg(base64) {
  const image = new Image();
  image.src = `data:image/jpeg;base64,${base64}`;
  await image.decode();
  return createImageBitmap(image);
}

/** A box of pixels as an extent. Pixel (0, 0) is centred on the origin, so it starts at −0.5. */
export const extentOf = (box) => box.map((edge) => edge - 0.5);
