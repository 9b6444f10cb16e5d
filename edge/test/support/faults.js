/** Ways for a link to fail. Each takes the response, and a function that passes the request on to the service. */
export const faults = {
  hangs: () => {},
  "answers 500": (response) => response.writeHead(500).end("boom"),
  "answers with a web page": (response) => response.writeHead(200, { "content-type": "text/html" }).end("<h1>Parked</h1>"),
  "answers with other JSON": (response) => response.writeHead(200, { "content-type": "application/json" }).end('{"allowed":"yes"}'),
  "loses its replies": (response, deliver) => deliver().then(() => response.destroy()),
};
