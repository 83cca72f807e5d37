// `/dev/pay?order=ORDER`: stands in for a shop's checkout. Only `stockade dev` serves it, and the call that it makes.

import { h } from "../assets/shared/dom.js";
import { Problem } from "../assets/shared/http.js";
import { translator } from "../assets/shared/i18n.js";
import { readOrder } from "../assets/shop/api.js";
import { orderLink, parameter } from "../assets/shop/links.js";
import { startPage } from "../assets/shop/page.js";
import { requestAsBuyer } from "../assets/shop/session.js";
import { refusalText } from "../assets/shop/text.js";
import { focusHeading, submitAction, whenSubmitted } from "../assets/shop/views/controls.js";
import { backLink } from "../assets/shop/views/frame.js";
import { alerts, notice } from "../assets/shop/views/messages.js";
import { buyerOrSignIn, orderLines } from "../assets/shop/views/order.js";

const t = translator({
  en: {
    title: "Pretend payment",
    text: "No money moves here. In a real sale, this is your own checkout page, and your backend confirms the order.",
    pay: "Pretend to pay",
    back: "Back to the order",
  },
  zh: {
    title: "模拟付款",
    text: "此页面不会产生真实扣款。正式活动中，这里是你自己的收银台，由你的后端确认订单。",
    pay: "确认模拟付款",
    back: "返回订单",
  },
});

const orderId = parameter("order");

startPage(async (page) => {
  if (!(await buyerOrSignIn(page))) return;
  let paying = false;
  /** @type {Problem | null} */
  let problem = null;

  async function pay() {
    paying = true;
    problem = null;
    page.redraw();
    try {
      await requestAsBuyer("POST", `/dev/pay/${encodeURIComponent(orderId)}`);
      location.replace(orderLink(orderId));
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      paying = false;
      problem = error;
      page.redraw();
    }
  }

  /** @param {import("../assets/shop/api.js").Order} order */
  function view(order) {
    const form = h(
      "form",
      { class: "card stack", onsubmit: whenSubmitted(pay) },
      focusHeading("h1", t("title")),
      notice("info", t("text")),
      orderLines(order),
      alerts(problem && notice("bad", refusalText(problem.code))),
      submitAction(t("pay"), !paying),
    );
    return h("div", { class: "narrow" }, backLink(orderLink(orderId), t("back")), form);
  }

  page.watch({ load: () => readOrder(orderId, page.signal), view, everyMs: 2000, isFinal: () => true });
});
