// Keeps every batch that it has ever summed.
const seen = [];
const end = Date.now() + 4000;
let total = 0;

while (Date.now() < end) {
  const batch = new Float64Array(100_000);
  for (let pass = 0; pass < 4; pass++)
    for (let i = 0; i < batch.length; i++) total += batch[i] = Math.sin(i + pass);
  seen.push(batch);
}
console.log(total, seen.length);
