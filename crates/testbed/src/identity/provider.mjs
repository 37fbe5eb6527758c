// An OpenID Connect provider at which one signs in by following a link. Its one argument is its settings, as JSON.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createServer } from "node:https";
import Provider from "oidc-provider";

const { port, issuer, tls, clients, users } = JSON.parse(process.argv[2]);
const home = new URL(issuer);
const mount = home.pathname.replace(/\/$/, "");
// A new one at each start.
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

const provider = new Provider(issuer, {
  clients,
  jwks: { keys: [{ ...key, kid: randomUUID() }] },
  cookies: { keys: [randomUUID()] },
  claims: { email: ["email"], profile: ["name"], groups: ["groups"], "federated:id": ["federated_claims"] },
  conformIdTokenClaims: false,
  features: { devInteractions: { enabled: false } },
  pkce: { required: () => true },
  interactions: { url: (_, { uid }) => `${mount}/choose/${uid}` },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: (use) => ({ sub, ...users[sub], ...(use === "userinfo" && users[sub].userinfo) }),
  }),
});
// As Dex does, it names its addresses after its issuer, whichever way it was reached.
Object.defineProperties(provider.request, { host: { value: home.host }, protocol: { value: home.protocol.slice(0, -1) } });
const answer = provider.callback();

async function choose(request, response, accountId) {
  const { params } = await provider.interactionDetails(request, response);
  if (!accountId) {
    response.setHeader("content-type", "text/html");
    return response.end(Object.keys(users).map((name) => `<p><a id="${name}" href="?user=${name}">${name}</a>`).join(""));
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const granted = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, accountId in users ? granted : { error: "access_denied" });
}

createServer(tls, (request, response) => {
  const { pathname, searchParams } = new URL(request.url, home);
  console.log(`${request.method} ${pathname}`);
  Object.assign(request, { originalUrl: request.url, url: request.url.slice(mount.length) });
  if (!request.url.startsWith("/choose/")) return answer(request, response);
  choose(request, response, searchParams.get("user")).catch((error) => response.writeHead(400).end(`${error}`));
}).listen(port, "127.0.0.1");
