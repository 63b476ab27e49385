// Drives the Firefox at argv[2] with Puppeteer. Each line of input is a JSON array with an action and its arguments.
// Each gets a line with the action's value or error, and with the page's faults since the line before.
const readline = require("node:readline");
const puppeteer = require("puppeteer-core");

const keyNames = { "\r": "Enter", "\t": "Tab", "\x1b": "Escape", "\u0301": "ArrowDown", "\u0303": "ArrowRight" };

async function main() {
  const browser = await puppeteer.launch({
    browser: "firefox",
    executablePath: process.argv[2],
    extraPrefsFirefox: { "network.dns.disabled": true, "general.smoothScroll": false },
  });
  const page = await browser.newPage();
  const { mouse, keyboard } = page;
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("request", (request) => {
    // Firefox loads its own font for the markers of lists.
    if (!request.isNavigationRequest() && !request.url().startsWith("data:font/")) faults.push(`it asked for ${request.url()}`);
  });

  const actions = {
    navigate: async (url) => void (await page.goto(url)),
    evaluate: (expression) => page.evaluate(`(${expression}).then(JSON.stringify)`).then(JSON.parse),
    resize: (width, height) => page.setViewport({ width, height }),
    click: ({ X, Y }, count) => mouse.click(X, Y, { count }),
    async wheel({ X, Y }, deltaY) {
      await mouse.move(X, Y);
      await mouse.wheel({ deltaY });
    },
    async drag({ X, Y }, pixels, withShift) {
      await mouse.move(X, Y);
      if (withShift) await keyboard.down("Shift");
      await mouse.down();
      await mouse.move(X + pixels, Y);
      await mouse.up();
      if (withShift) await keyboard.up("Shift");
    },
    async keys(keys) {
      for (const key of keys) await keyboard.press(keyNames[key] ?? key);
    },
    paste: async (text) => void (await page.evaluate((text) => document.execCommand("insertText", false, text), text)),
  };
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [action, ...values] = JSON.parse(line);
    const reply = await actions[action](...values).then(
      (value) => ({ value }),
      (error) => ({ error: String(error) }),
    );
    console.log(JSON.stringify({ ...reply, faults: faults.splice(0) }));
  }
  await browser.close();
}

main();
