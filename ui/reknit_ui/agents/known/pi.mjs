// pi has no flag or variable for a provider's address, so `reknit run` loads this extension.
export default function (pi) {
  const { providers } = JSON.parse(process.env.REKNIT_PI_PROVIDERS);
  for (const [name, settings] of Object.entries(providers)) pi.registerProvider(name, settings);
}
