// Usage: annotate.js GENES_PER_REQUEST
const http = require("http");

const agent = new http.Agent({ keepAlive: true });
const batch = Number(process.argv[2]);

function annotate(first) {
  const path = `/genes?first=${first}&count=${batch}`;
  return new Promise((done) =>
    http.get({ host: "127.0.0.1", port: process.env.PEER_PORT, path, agent }, (reply) =>
      reply.resume().on("end", done),
    ),
  );
}

(async () => {
  for (let gene = 0; gene < 90; gene += batch) await annotate(gene);
  agent.destroy();
})();
