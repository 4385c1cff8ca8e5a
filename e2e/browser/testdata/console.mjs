import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const [executablePath, address, pictures] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
const page = await browser.newPage({ viewport: { width: 1500, height: 940 } });
const snap = (name) => page.screenshot({ path: `${pictures}/${name}.png` });
const see = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const choose = async (hasText) => {
  await page.locator("#queries a", { hasText }).first().click();
  await see("#detail > pre", hasText);
};

const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("dialog", (dialog) => faults.push(`a query's text ran as a script: ${dialog.message()}`));
page.on("console", (message) => message.type() === "error" && !message.text().includes("401") && faults.push(message.text()));
page.on("request", (request) => request.url().startsWith(`${address}/`) || faults.push(`it loads ${request.url()}`));

async function signIn(password) {
  await page.getByLabel("Name").fill("ann");
  await page.getByLabel("Password").fill(password);
  await page.getByRole("button", { name: "Sign in" }).click();
}

async function assertShut() {
  await see("#sign-in");
  assert.doesNotMatch(await page.content(), /orders_all/);
  for (const path of ["overview", "queries/1"]) assert.equal((await fetch(`${address}/api/${path}`)).status, 401);
}

try {
  await page.goto(address);
  await signIn("wrong");
  await see("#refusal", "is wrong");
  await assertShut();
  await snap("sign-in");

  await signIn("secret");
  await see(".replica.down");
  assert.equal(await page.locator(".replica.up").count(), 5);
  await see("#advice li", /payments_all: its sharding key .* is false/);
  await see("#advice li", "2 fenced queries");
  await see("#queries .badge.running");

  await choose("AS visitors");
  assert.ok(await page.locator(".stage").count() >= 3, "a join across keys has three stages or more");
  await see(".edge.gather");
  await see(".stage", /[1-9][\d,]* rows · [1-9][\d.]* k?B/);
  await page.getByLabel("Stage 0").click();
  await see("#detail h3", "Stage 0");
  assert.equal(await page.locator("#detail tr").count(), 1 + 3);
  await page.goBack();
  await page.mouse.move(0, 0);
  await snap("console");
  await page.emulateMedia({ colorScheme: "dark" });
  await page.locator("#advice a").click();
  await see("#detail p", "Not planned");
  await snap("fenced-dark");

  await choose("onerror=alert");
  assert.equal(await page.locator("main img").count(), 0);
  assert.doesNotMatch(await page.content(), /hunter2/);

  await page.getByLabel("Filter by kind").selectOption("failed");
  assert.equal(await page.locator("#queries a").count(), 2);
  await choose("missing");
  await see("#detail pre.bad", "UNKNOWN_IDENTIFIER");
  await page.setViewportSize({ width: 420, height: 1300 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 420);
  await snap("narrow");

  await page.reload();
  await see("#detail pre.bad");
  await page.getByRole("button", { name: "Sign out" }).click();
  await assertShut();
  assert.deepEqual(faults, []);
} catch (error) {
  await snap("failure");
  throw error;
} finally {
  await browser.close();
}
