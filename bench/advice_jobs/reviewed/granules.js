// Downloads satellite granules and prints their checksums. Usage: granules.js CONNECTIONS
const http = require("http");
const crypto = require("crypto");
const agent = new http.Agent({ keepAlive: true, maxSockets: Number(process.argv[2]) });
for (let day = 1; day <= 4; day++) {
  http.get({ host: "127.0.0.1", port: process.env.PEER_PORT, path: `/sst/${day}`, agent }, (reply) => {
    const hash = crypto.createHash("sha256");
    reply.on("data", (data) => hash.update(data));
    reply.on("end", () => console.log(day, hash.digest("hex")));
  });
}
