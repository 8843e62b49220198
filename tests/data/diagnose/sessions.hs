-- heap-growth: every session is remembered for ever. Run with -N1 -A4m.
import Control.Exception
import Control.Monad
import Data.IORef

main :: IO ()
main = do
  seen <- newIORef []
  forM_ [1 .. 3000 :: Int] $ \session -> do
    let token = concatMap show [session .. session + 60]
    _ <- evaluate (length token + length (concatMap show [session .. session + 1500]))
    modifyIORef' seen (token :)
  readIORef seen >>= print . sum . map length
