const ARRAYS = {
  uint8: Uint8Array,
  int16: Int16Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

/** The inverse of packing.py. */
export async function unpack(text) {
  const deflated = bytesOf(atob(text));
  const stream = new Response(deflated).body.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const end = bytes.indexOf(10);
  return JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)), (_, value) =>
    value?.array ? arrayAt(bytes.subarray(end + 1 + value.start), value) : value,
  );
}

function bytesOf(letters) {
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return bytes;
}

function arrayAt(bytes, { array, length }) {
  const values = new ARRAYS[array](length);
  const target = new Uint8Array(values.buffer);
  const size = values.BYTES_PER_ELEMENT;
  for (let byte = 0; byte < size; byte++) {
    for (let at = 0; at < length; at++) target[at * size + byte] = bytes[byte * length + at];
  }
  return values;
}
