import { request } from "node:http";
import { buffer } from "node:stream/consumers";

export const PERSON = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36";
export const IPHONE =
  "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Mobile/15E148 Safari/604.1";
export const FIREFOX = "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:141.0) Gecko/20100101 Firefox/141.0";
export const IN_APP =
  "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148 Instagram 390.0.0.28.85 (iPhone15,2; iOS 18_5; es_ES)";
export const PEOPLE = [PERSON, IPHONE, FIREFOX, IN_APP];

export const CRAWLER = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)";
export const CRAWLERS = [
  CRAWLER,
  "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; +https://openai.com/gptbot)",
  "Mozilla/5.0 (compatible; AhrefsBot/7.0; +http://ahrefs.com/robot/)",
  `${PERSON} (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)`,
  "python-requests/2.32.3",
];

/** Requests a URL with exactly these headers. Unlike fetch, it adds none, follows no redirect and unpacks no body. */
export function visit(url, userAgent, { method = "GET", headers, body } = {}) {
  return new Promise((resolve, reject) => {
    request(url, { method, headers: { "user-agent": userAgent, ...headers } }, (response) => {
      buffer(response).then((bytes) => resolve({ status: response.statusCode, headers: response.headers, bytes, text: String(bytes) }), reject);
    })
      .on("error", reject)
      .end(body);
  });
}
