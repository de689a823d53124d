import { addWords } from "../../core/i18n.js";

export const t = addWords(
  {
    "brand.title": "Public chat page",
    "brand.lead": "Visitors chat with {name} here, and need no key.",
    "brand.open": "Open the page",
    "brand.tag": "On your own site",
    "brand.tagHint": "This tag adds a button that opens the chat. The site must be listed under the brand's `origins`.",
  },
  {
    "brand.title": "公开对话页面",
    "brand.lead": "访客无需密钥即可在此与{name}对话。",
    "brand.open": "打开页面",
    "brand.tag": "嵌入您的网站",
    "brand.tagHint": "此标签会添加一个打开对话的按钮。网站须列在品牌的 `origins` 中。",
  },
);
